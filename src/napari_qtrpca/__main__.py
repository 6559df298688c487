from napari_qtrpca.cli import main

if __name__ == "__main__":
    main(prog_name="qtrpca")
