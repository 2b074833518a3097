"""The theory study: one job per model, setting, width and seed, then what is made from them."""


rule curvature:
    input:
        timeless_inputs("curvature"),
    output:
        OUT + "/curvature/{name}.nc",
    log:
        OUT + "/logs/curvature/{name}.log",
    conda:
        CONDA
    resources:
        mem_mb=resource("curvature", "mem_mb"),
        runtime=resource("curvature", "runtime"),
    params:
        script=script("curvature"),
        order=order("curvature"),
    shell:
        COMMAND


rule theory_tables:
    input:
        stamped_inputs("theory_tables"),
    output:
        OUT + "/theory.csv",
        OUT + "/theory_slopes.csv",
        OUT + "/theory_verdicts.csv",
    log:
        OUT + "/logs/theory_tables.log",
    localrule: True
    conda:
        CONDA
    params:
        script=script("theory_tables"),
        order=order("theory_tables"),
    shell:
        COMMAND
