# Outputs of fixed name cannot carry a fingerprint, so an empty input carries it for them.


rule stamp:
    """Mark an output of fixed name as out of date, by replacing its stamp."""
    output:
        RESULTS / ".stamps/{name}/{fingerprint,[0-9a-f]+}",
    log:
        RESULTS / "logs/stamp/{name}/{fingerprint}.log",
    localrule: True
    conda:
        CONDA
    params:
        folder=lambda wildcards, output: str(Path(output[0]).parent),
    shell:
        "rm -f {params.folder:q}/* && touch {output:q}"
