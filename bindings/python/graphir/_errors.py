"""The exceptions, which the native module raises too."""

import re


class Error(Exception):
    """graphir refused: a bad model, pass list, rule or edit. The message names the cause."""

    __module__ = "graphir"


class StaleHandleError(Error):
    """A node, value or graph was used after it had been erased."""

    __module__ = "graphir"


def in_python_terms(message: str) -> str:
    """The library's advice names options of the command, which optimize has as keywords."""
    message = re.sub(r"--opset (\d+)", r"opset=\1", message)
    message = re.sub(r"--max-opset (\d+)", r"max_opset=\1", message)
    message = message.replace("--partition", "partition=True")
    message = re.sub(r"--target ([\w-]+)", r'target="\1"', message)
    message = re.sub(r"\(limit [a-z-]+=", lambda name: name[0].replace("-", "_"), message)
    message = message.replace("--allow-unchecked", "require_checked=False")
    message = message.replace("--inputs FILE.npz", "inputs=")
    message = message.replace("--freeze-defaults", "freeze_defaults=True")
    message = message.replace("--max-opset", "max_opset=")
    return message.replace("--opset", "opset=").replace("--input-shape", "input_shapes=")
