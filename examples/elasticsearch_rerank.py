"""Re-rank an Elasticsearch or OpenSearch response by a photo, through `roi-qdrant serve`.

    curl -s 'localhost:9200/products/_search?q=armchair&size=200' | python elasticsearch_rerank.py query.jpg

Ingest each image under its document's `_id` first. Only ids and scores are sent, so the same few lines
serve Solr (`id`, `score`) and Vespa (`id`, `relevance`), in any language. It needs `pip install httpx`.
"""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

import httpx


def rerank(response: dict[str, Any], photo: bytes, service: str, **options: Any) -> list[dict[str, Any]]:
    """The response's hits in their new order, each with the blended `_score` and the `box` that matched."""
    documents = {hit["_id"]: hit for hit in response["hits"]["hits"]}
    candidates = [{"id": name, "score": hit["_score"]} for name, hit in documents.items()]
    answer = httpx.post(
        f"{service.rstrip('/')}/rerank",
        files={"image": photo},
        data={"candidates": json.dumps(candidates), **options},
        headers={"X-API-Key": os.environ.get("ROI_QDRANT_SERVE_KEY", "")},
        timeout=30,
    )
    if answer.is_error:
        raise RuntimeError(answer.json()["detail"])
    hits = answer.json()["hits"]
    return [documents[hit["id"]] | {"_score": hit["score"], "box": hit["box"]} for hit in hits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--service", default="http://127.0.0.1:8000")
    parser.add_argument("--box", default="", help="X,Y,W,H: the part of the photo to look for")
    parser.add_argument("--share", default=0.5, help="the photo's share of the score")
    args = parser.parse_args()
    hits = rerank(json.load(sys.stdin), args.photo.read_bytes(), args.service, box=args.box, share=args.share)
    for hit in hits:
        print(json.dumps(hit))


if __name__ == "__main__":
    main()
