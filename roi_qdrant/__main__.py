from roi_qdrant.cli import main

main()
