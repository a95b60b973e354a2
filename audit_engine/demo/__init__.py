"""The generated example: drawn lesions, and two small models trained on this computer."""

SHORTCUT_MODEL = "models/trained-with-telltale-rulers.safetensors"
HONEST_MODEL = "models/trained-to-ignore-rulers.safetensors"

MODEL_NAMES = {
    SHORTCUT_MODEL: "Model A, trained with rulers mostly on melanomas",
    HONEST_MODEL: "Model B, trained with rulers on both classes alike",
}
