"""Losses: how wrong a forecast was, and in which direction to move it."""

from collections.abc import Callable

from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.losses.custom import CustomLoss
from hedgerow.losses.formulas import Absolute, Brier, Huber, Log, Mistakes, Percentage, Pinball, Square
from hedgerow.named import parse, plain

__all__ = ["Absolute", "Brier", "CustomLoss", "Huber", "Log", "Loss", "Percentage", "Pinball", "Square"]

LossLike = str | Loss | Callable[[float, float], float]
LOSSES: dict[str, type[Loss]] = {
    plain(loss.__name__): loss
    for loss in (Absolute, Brier, Huber, Log, Mistakes, Percentage, Pinball, Square)
}


def as_loss(loss: LossLike) -> Loss:
    if isinstance(loss, str):
        return parse(loss, "loss", LOSSES)
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, type) or not callable(loss):
        raise InputError(f"loss must be a name, an object such as Pinball(0.8) or a function, not {loss!r}")
    return CustomLoss(loss)
