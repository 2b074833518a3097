# Each problem's data set. Data comes first, so that a bad file stops the study early.


rule download:
    """Local, since a cluster's compute nodes often cannot reach the internet."""
    output:
        fetched=touch(RESULTS / "data/versions/{name}.fetched"),
    log:
        RESULTS / "logs/download/{name}.log",
    priority: 2
    localrule: True
    conda:
        CONDA
    resources:
        mem_mb=resource("download", "mem_mb"),
        runtime=resource("download", "runtime"),
    params:
        command=command("download"),
    shell:
        "{params.command:q}"


rule data:
    input:
        download=planned("data", "download", timeless=True),
    output:
        data=RESULTS / "data/versions/{name}.nc",
    log:
        RESULTS / "logs/data/{name}.log",
    priority: 2
    conda:
        CONDA
    resources:
        mem_mb=resource("data", "mem_mb"),
        runtime=resource("data", "runtime"),
    params:
        command=command("data"),
    shell:
        "{params.command:q}"


rule link_data:
    """Point the problem's fixed name at the version that the config describes."""
    input:
        data=planned("link_data", "data"),
        stamp=stamp("link_data"),
    output:
        link=RESULTS / "data/{name,[^/]+}.nc",
    log:
        RESULTS / "logs/link_data/{name}.log",
    localrule: True
    conda:
        CONDA
    params:
        version=lambda wildcards, input: Path("versions", Path(input.data[0]).name),
    shell:
        "ln -sf {params.version:q} {output:q} 2>{log:q}"
