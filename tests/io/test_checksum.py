from reader_helpers import FRAME

from foldrank.io.checksum import compute_checksum
from foldrank.io.readers import read_table


def test_checksum_depends_only_on_values(tmp_path):
    def compute_frame_checksum(frame, name="d.csv", **options):
        frame.to_parquet(tmp_path / name) if name.endswith("parquet") else frame.to_csv(
            tmp_path / name, index=False, **options
        )
        return compute_checksum(read_table(tmp_path / name))

    same = {
        compute_frame_checksum(FRAME),
        compute_frame_checksum(FRAME[::-1], sep=";", decimal=","),
        compute_frame_checksum(FRAME.add_prefix("x"), "d.parquet"),
    }
    changed = FRAME.copy()
    changed.loc[7, "fc"] += 0.001
    swapped = FRAME.assign(kind=FRAME["kind"].to_numpy()[::-1])
    assert len(same) == 1
    assert (
        len(
            {*same, compute_frame_checksum(changed), compute_frame_checksum(swapped), compute_frame_checksum(FRAME[1:])}
        )
        == 4
    )
