"""OpenAI API backends: endpoint resolution, retries, error conversion and the Images API."""
