import json

import numpy as np
import pesq
import pystoi
import pytest
import signals
import soundfile

import voxsieve
from voxsieve.cli import main
from voxsieve.models.dnsmos import dnsmos


@pytest.fixture
def folders(tmp_path):
    for folder in ("clean", "noisy"):
        (tmp_path / folder).mkdir()
    soundfile.write(tmp_path / "clean/a.flac", signals.speech(3, 16_000), 16_000)
    soundfile.write(tmp_path / "noisy/a.wav", signals.noisy(3, 16_000), 16_000)
    return ["--clean", str(tmp_path / "clean"), "--noisy", str(tmp_path / "noisy")]


def test_scores_are_those_of_the_established_packages(folders, tmp_path, capsys):
    assert main(["evaluate", *folders, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    clean, noisy = (soundfile.read(tmp_path / name)[0] for name in ("clean/a.flac", "noisy/a.wav"))
    for side, audio in [("before", noisy), ("after", voxsieve.denoise(noisy, 16_000))]:
        correlation = np.corrcoef(clean, audio)[0, 1]
        expected = {
            "pesq": pesq.pesq(16_000, clean, audio, "wb"),
            "stoi": pystoi.stoi(clean, audio, 16_000),
            "si_sdr_db": 10 * np.log10(correlation**2 / (1 - correlation**2)),
            "snr_db": signals.snr_db(clean, audio),
        }
        assert report[side] == report["files"][0][side] == pytest.approx(expected, abs=1e-3)


def test_the_table_names_each_score(folders, capsys):
    assert main(["evaluate", *folders]) == 0
    rows = [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:] if line.strip()]
    assert rows[:8] == ["PESQ", "STOI", "SI-SDR", "SNR", "Units", "HIT", "FA", "HIT-FA"]


def test_speech_and_noise_are_mixed_at_each_ratio(tmp_path, capsys):
    soundfile.write(tmp_path / "speech.wav", signals.speech(3, 44_100), 44_100)
    soundfile.write(tmp_path / "noise.wav", signals.noise(1, 8_000), 8_000)
    paths = ["--speech", str(tmp_path / "speech.wav"), "--noise", str(tmp_path / "noise.wav")]
    assert main(["evaluate", *paths, "--snr-db", "-5", "15", "--json"]) == 0
    low, high = (file["before"]["snr_db"] for file in json.loads(capsys.readouterr().out)["files"])
    assert high - low == pytest.approx(20, abs=1)


@pytest.mark.parametrize(("sample_rate", "seconds"), [(8_000, 2), (48_000, 2), (16_000, 45)])
def test_a_perfect_copy_scores_the_top_at_any_rate_and_length(
    tmp_path, capsys, sample_rate, seconds
):
    path = str(tmp_path / "a.wav")
    soundfile.write(
        path, np.resize(signals.speech(2, sample_rate), seconds * sample_rate), sample_rate
    )
    assert main(["evaluate", "--clean", path, "--noisy", path, "--json"]) == 0
    before = json.loads(capsys.readouterr().out)["before"]
    assert before["pesq"] > 4.5
    assert (before["stoi"], before["snr_db"]) == pytest.approx((1, 100))


@pytest.mark.parametrize(
    ("clean", "noisy", "rate", "cause"),
    [
        (np.zeros(16_000), np.ones(16_000), 16_000, "is silent"),
        (np.ones(16_000), np.ones(16_000), 8_000, "is at 8000 Hz"),
        (np.ones(16_000), np.ones(32_000), 16_000, "has 32000"),
        (np.ones(99), np.ones(99), 16_000, "too little speech"),
        (np.ones(16_000), np.full(16_000, np.nan), 16_000, "NaN"),
    ],
)
def test_a_bad_pair_is_named_and_stops_no_other(
    folders, tmp_path, capsys, clean, noisy, rate, cause
):
    soundfile.write(tmp_path / "clean/0.wav", clean, 16_000, "FLOAT")
    soundfile.write(tmp_path / "noisy/0.wav", noisy, rate, "FLOAT")
    assert main(["evaluate", *folders, "--json"]) == 1
    out, err = capsys.readouterr()
    assert cause in err
    assert json.loads(out)["count"] == 1


def test_a_noisy_file_needs_its_clean_twin(folders, tmp_path, capsys):
    soundfile.write(tmp_path / "noisy/b.wav", np.ones(99), 16_000)
    assert main(["evaluate", *folders]) == 1
    assert "b.wav has no clean file" in capsys.readouterr().err
    assert main(["evaluate", *folders[:2]]) == 1
    assert "--clean and --noisy" in capsys.readouterr().err


def test_several_models_score_as_each_does_alone(folders, look_ahead_model_path, capsys):
    def scores(*names):
        assert main(["evaluate", *folders, "--json", "--model", *names]) == 0
        return json.loads(capsys.readouterr().out)

    other = str(look_ahead_model_path)
    assert scores(other, "default") == [scores(other), scores("default")]


def test_noisy_files_alone_get_dnsmos_for_each_channel_with_sound(tmp_path, capsys):
    noisy = signals.noisy(2, 44_100)
    soundfile.write(tmp_path / "a.wav", np.stack([0 * noisy, noisy], axis=1), 44_100, "FLOAT")
    soundfile.write(tmp_path / "empty.wav", np.ones(9), 16_000)
    soundfile.write(tmp_path / "mute.wav", np.zeros(16_000), 16_000)
    soundfile.write(tmp_path / "nan.wav", np.full(16_000, np.nan), 16_000, "FLOAT")
    assert main(["evaluate", "--noisy", str(tmp_path), "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [file["name"] for file in report["files"]] == ["a.wav, channel 2"]
    assert report["before"] == pytest.approx(dnsmos(noisy, 44_100)._asdict(), abs=1e-4)
    assert report["after"]["background"] > report["before"]["background"] + 0.5
    for failure, cause in zip(report["failures"], ["too short", "is silent", "NaN"], strict=True):
        assert cause in failure


@pytest.mark.parametrize(
    ("name", "cause"),
    [("old.html", "--overwrite"), ("none/new.html", "cannot write"), ("a.wav", "cannot write")],
)
def test_a_report_that_cannot_be_saved_is_refused_before_any_work(
    folders, tmp_path, capsys, name, cause
):
    (tmp_path / "old.html").write_text("mine")
    assert main(["evaluate", *folders, "--report", str(tmp_path / name)]) == 1
    out, err = capsys.readouterr()
    assert (out, (tmp_path / "old.html").read_text()) == ("", "mine")
    assert cause in err


def test_a_closed_pipe_does_not_cost_the_report(folders, tmp_path, monkeypatch):
    def closed(text):
        raise BrokenPipeError

    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout.write", closed)
        assert main(["evaluate", *folders, "--json", "--report", str(tmp_path / "a.html")]) == 141
    assert (tmp_path / "a.html").exists()
