"""The `info` lines of a search."""

from crazyengine.player.reports import MoveInfo


def info_line(info: MoveInfo, show_wdl: bool) -> str:
    relative = info["score"].relative
    score = f"score mate {relative.mate()}" if relative.is_mate() else f"score cp {relative.score()}"
    if "pv" not in info:
        return f"info depth 0 {score}"
    if show_wdl:
        wdl = info["wdl"].relative
        score += f" wdl {wdl.wins} {wdl.draws} {wdl.losses}"
    return (
        f"info depth {info['depth']} seldepth {info['seldepth']} multipv {info['multipv']} {score} "
        f"nodes {info['nodes']} nps {info['nps']} hashfull {info['hashfull']} time {int(1000 * info['time'])} "
        f"pv {' '.join(move.uci() for move in info['pv'])}"
    )
