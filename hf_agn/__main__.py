"""`python -m hf_agn`, which is the same program as `hf-agn`."""

from hf_agn.cli.main import main

if __name__ == "__main__":
    main()
