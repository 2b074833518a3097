"""The neural operators. A new one is one file and one line in this table."""

MODELS = {
    "don": "widthlab.models.don:DeepONet",
    "fno": "widthlab.models.fno:FourierOperator",
}
OWN_MODEL = "widthlab.models.own:OwnOperator"
