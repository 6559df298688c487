name: napari-qtrpca
