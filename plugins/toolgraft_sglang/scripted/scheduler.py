"""A scheduler without a model: each request carries the tokens of its own response."""

import json
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from toolgraft.adapter import let_server_catch_up

_REPORTED = ("json_schema", "structural_tag", "ebnf", "regex", "stop_strs")
_ROOM = 2**20
_READY = {
    "status": "ready",
    "max_total_num_tokens": _ROOM,
    "max_req_len": _ROOM,
    "max_req_input_len": _ROOM,
    "startup_time": {
        **dict.fromkeys(("load_weight", "kv_cache_allocation", "scheduler_e2e"), 0.0),
        "cuda_graph": {},
    },
}


def run_scheduler(server_args: Any, port_args: Any, *args: Any, **kwargs: Any) -> None:
    # Imported here, so that the launcher leaves the order of SGLang's imports as it is.
    import zmq
    from sglang.srt.managers import io_struct
    from tokenizers import Tokenizer

    from toolgraft_sglang.scripted.batch_output import ScriptedRequest, next_output

    context = zmq.Context()
    from_tokenizer, to_detokenizer = context.socket(zmq.PULL), context.socket(zmq.PUSH)
    from_tokenizer.connect(port_args.scheduler_input_ipc_name)
    to_detokenizer.connect(port_args.detokenizer_ipc_name)
    receive = getattr(io_struct, "sock_recv", zmq.Socket.recv_pyobj)
    send = getattr(io_struct, "sock_send", zmq.Socket.send_pyobj)
    (launcher,) = (each for each in (*args, *kwargs.values()) if isinstance(each, Connection))
    launcher.send(_READY)

    tokenizer = Tokenizer.from_file(str(Path(server_args.model_path, "tokenizer.json")))
    decode = partial(tokenizer.decode, skip_special_tokens=False)

    requests: dict[str, ScriptedRequest] = {}
    while True:
        if from_tokenizer.poll(0 if requests else None):
            message = receive(from_tokenizer)
            if isinstance(message, io_struct.TokenizedGenerateReqInput):
                _report(message)
                requests[message.rid] = ScriptedRequest(message, decode)
            elif isinstance(message, io_struct.AbortReq):
                requests.pop(message.rid, None)
            elif isinstance(message, io_struct.GetInternalStateReq):  # /server_info waits for it
                with context.socket(zmq.PUSH) as to_tokenizer:
                    to_tokenizer.connect(port_args.tokenizer_ipc_name)
                    send(to_tokenizer, io_struct.GetInternalStateReqOutput(internal_state={}))
            continue
        let_server_catch_up()
        send(to_detokenizer, next_output(requests.values()))
        requests = {rid: each for rid, each in requests.items() if not each.steps.finish_reason}


def _report(request: Any) -> None:
    """A script ignores grammars, so on request, log what a model would have been given."""
    parameters = request.sampling_params
    if label := (parameters.custom_params or {}).get("toolgraft_report"):
        given = {name: getattr(parameters, name) for name in _REPORTED}
        given |= {"prompt": list(request.input_ids), "after_reasoning": request.require_reasoning}
        print(f"scheduled {label}: {json.dumps(given)}")
