usage:
  mandatory-flags:
    desc: Install prismless first, in the environment that holds Snakemake. The rules import it.
    flags: "--keep-going --force-use-threads"
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
