"""A message that asks a model's author what CueCheck could not work out. It names no patient."""

from collections.abc import Sequence

from audit_engine.base.names import quoted
from audit_engine.schema.card import ModelCard
from audit_engine.schema.recipes import describe

_QUESTIONS = (
    "What are its classes, in the order of its outputs? Are the outputs raw scores (logits) or "
    "probabilities?",
    "What size of image does it take, and is an image stretched, cropped or padded to that size?",
    "How are the pixel values scaled (for example, divided by 255, or a mean and standard "
    "deviation), and in which order of colours?",
    "For DICOM or CT, which window was used?",
)


def request_for_set_up(model: str, guesses: Sequence[ModelCard]) -> str:
    """Ask how to run a model. `guesses` are the cards that fit about equally well, best first."""
    questions = list(_QUESTIONS)
    if any(card.weights or card.unused_weights for card in guesses):
        questions.append("The file holds more than one set of weights. Which are used?")
    if any(card.output_name for card in guesses):
        questions.append("It has several outputs. Which is its answer?")
    if any(card.head_activation or card.matched_by_shape for card in guesses):
        questions.append("How is the network defined, its last layers in particular?")
    lines = [f"I am evaluating your model {model}, and want to run it exactly as you do.", ""]
    lines += [f"{number}. {question}" for number, question in enumerate(questions, 1)]
    if guesses:
        lines += ["", f"I took its classes to be {quoted(guesses[0].classes)}. These seem to work:"]
        lines += [f"- {describe(card)}" for card in guesses]
    return "\n".join([*lines, "", "The few lines of code that prepare an image would answer this."])


def request_for_file(model: str, cause: str) -> str:
    """Ask for the model in a form that opens."""
    return (
        f"I am evaluating your model {model}, but cannot run it. The message is:\n\n{cause}\n\n"
        "Could you send it as ONNX (torch.onnx.export, or model.export in Keras), or as weights "
        "with a model.py whose load_model() returns the trained model? Please also say what its "
        "classes are, in order, and how an image is resized and scaled for it."
    )
