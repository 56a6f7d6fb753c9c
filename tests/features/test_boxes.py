import numpy as np

from roi_qdrant.features.boxes import to_boxes


def test_a_box_takes_every_pixel_it_touches_or_goes_to_the_nearest_edges():
    corners = np.array([[0.17, 0.3, 0.52, 0.7], [0.98, 0.5, 0.99, 0.51]])
    assert to_boxes(corners, (10, 10)).tolist() == [[1, 3, 5, 4], [9, 5, 1, 1]]
    assert to_boxes(corners, (10, 10), nearest=True).tolist() == [[2, 3, 3, 4], [9, 5, 1, 1]]
