"""The baseline of a cold `check`: python bare_detector.py MODEL IMAGE TEXT."""

import sys

import torch
from PIL import Image
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

if __name__ == "__main__":
    name, path, text = sys.argv[1:]
    processor = AutoProcessor.from_pretrained(name, local_files_only=True)
    model = AutoModelForZeroShotObjectDetection.from_pretrained(name, local_files_only=True)
    image = Image.open(path).convert("RGB")
    with torch.inference_mode():
        output = model(**processor(text=[[text]], images=image, return_tensors="pt"))
    print(processor.post_process_grounded_object_detection(output))
