usage:
  mandatory-flags:
    desc: Install the widthlab package beside Snakemake first, as docs/installing.md describes.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
