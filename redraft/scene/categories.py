"""Lists of object classes that need special handling."""

ANIMATE_CLASSES = {
    "person", "bear", "bird", "cat", "cow", "dog", "elephant", "giraffe", "horse", "sheep", "zebra",
}  # fmt: skip

AIRBORNE_CLASSES = {
    "airplane", "balloon", "bat", "bee", "bird", "butterfly", "cloud", "drone", "eagle", "frisbee",
    "gull", "helicopter", "jet", "kite", "moon", "plane", "rocket", "seagull", "star", "sun",
}  # fmt: skip

# The 80 classes of COCO (Lin et al., 2014). None is a subclass of another.
COCO_CLASSES = [
    noun.replace("_", " ")
    for noun in """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella
    handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove
    skateboard surfboard tennis_racket bottle wine_glass cup fork knife spoon bowl banana apple
    sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed
    dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink
    refrigerator book clock vase scissors teddy_bear hair_drier toothbrush
    """.split()  # noqa: SIM905
]
# Classes whose text or dials would reveal a horizontal flip.
TEXT_BEARING_CLASSES = {
    "book", "bottle", "box", "bus", "can", "clock", "keyboard", "laptop", "meter", "monitor",
    "phone", "poster", "remote", "sign", "tv", "watch",
}  # fmt: skip
WHEELED_CLASSES = {
    "bicycle",
    "bike",
    "bus",
    "car",
    "motorbike",
    "motorcycle",
    "scooter",
    "truck",
    "van",
}
VEHICLE_CLASSES = WHEELED_CLASSES | {
    "airplane", "boat", "jet", "plane", "ship", "taxi", "train", "tram",
}  # fmt: skip
GARMENT_CLASSES = {
    "apron", "blazer", "blouse", "cap", "cardigan", "coat", "dress", "gown", "hat", "helmet",
    "hoodie", "jacket", "jean", "jeans", "jersey", "jumper", "pant", "pants", "robe", "scarf",
    "shirt", "short", "shorts", "skirt", "suit", "sweater", "sweatshirt", "t-shirt", "tie", "top",
    "trouser", "trousers", "uniform", "vest",
}  # fmt: skip

CONTAINER_CLASSES = {"bowl", "cup", "mug", "pan", "plate", "pot", "teacup"}
