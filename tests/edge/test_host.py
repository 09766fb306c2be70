from barnsight.host import temperature_celsius


def test_the_temperature_is_that_of_the_hottest_sensor_that_answers(tmp_path):
    assert temperature_celsius(tmp_path) is None
    for number, reading in enumerate(["41500\n", "", "63250\n"]):
        (tmp_path / f"thermal_zone{number}").mkdir()
        (tmp_path / f"thermal_zone{number}/temp").write_text(reading)
    assert temperature_celsius(tmp_path) == 63.25
