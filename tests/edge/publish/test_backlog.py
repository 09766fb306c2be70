from barnsight.publish.backlog import Backlog


def test_a_full_backlog_drops_its_oldest_and_says_how_many(caplog):
    backlog = Backlog(max_bytes=6)
    for number in range(10, 15):
        backlog.add("topic", str(number))
    assert [payload for _, payload in backlog.take(2) + backlog.take(9)] == ["12", "13", "14"]
    assert len(caplog.records) == 2 and "the 2 messages dropped" in caplog.text
