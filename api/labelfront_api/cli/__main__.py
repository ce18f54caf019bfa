from labelfront_api.cli import main

main()
