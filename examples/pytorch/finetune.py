"""Fine-tunes a language model on a text file with FSDP2, which shards it among the ranks."""

import argparse
import sys
import time
from pathlib import Path

import launch
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from transformers import AutoModelForCausalLM, AutoTokenizer

ROW_TOKENS = 64
LEARNING_RATE = 1e-4


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--text",
        type=Path,
        default=Path("/usr/share/common-licenses/GPL-3"),
        metavar="FILE",
        help="what to learn, in UTF-8 (%(default)s)",
    )
    parser.add_argument(
        "--model", default="distilbert/distilgpt2", help="a name on the hub, or a folder"
    )
    parser.add_argument("--steps", type=launch.count, default=20, help="updates (%(default)s)")
    parser.add_argument(
        "--batch",
        type=launch.count,
        default=4,
        help=f"rows of {ROW_TOKENS} tokens in a step, in all (%(default)s)",
    )
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="where to write the model")
    return launch.parse_options(parser)


def shard(model: nn.Module) -> None:
    """Each block of the transformer is gathered on its own, and only while it is needed."""
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    blocks = next(each for each in model.modules() if isinstance(each, nn.ModuleList))
    for part in (*blocks, model):
        fully_shard(part, mesh=mesh)


def share_of_loss(model: nn.Module, rows: torch.Tensor) -> torch.Tensor:
    """Its average over the ranks is the mean loss of the rows, however uneven the shares."""
    mine = rows[dist.get_rank() :: dist.get_world_size()]
    loss: torch.Tensor = model(input_ids=mine, labels=mine, use_cache=False).loss
    return loss * len(mine) * dist.get_world_size() / len(rows)


def mean_over_ranks(value: torch.Tensor) -> float:
    total = value.detach().clone()
    dist.all_reduce(total)
    return total.item() / dist.get_world_size()


@torch.no_grad()
def evaluate(model: nn.Module, rows: torch.Tensor) -> float:
    model.eval()
    return mean_over_ranks(share_of_loss(model, rows))


def train(model: nn.Module, rows: torch.Tensor, steps: int, batch: int) -> None:
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE)
    order = torch.Generator().manual_seed(0)  # all ranks draw alike
    start_s = time.monotonic()
    for step in range(1, steps + 1):
        loss = share_of_loss(model, rows[torch.randint(len(rows), (batch,), generator=order)])
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        launch.say(
            f"step {step}/{steps}: loss {mean_over_ranks(loss):.3f}, "
            f"{time.monotonic() - start_s:.1f} s"
        )


def main() -> None:
    options = parse_options()
    try:
        text = options.text.read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        sys.exit(f"cannot read {options.text}: {error}; name a UTF-8 file with --text")
    try:
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"cannot make the folder {options.save}: {error.strerror}")
    try:
        tokenizer = AutoTokenizer.from_pretrained(options.model)
        model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot load the model {options.model}: {error}")

    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids)
    if len(tokens) < (least := 2 * options.batch * ROW_TOKENS):
        sys.exit(f"{options.text} has {len(tokens)} tokens; --batch {options.batch} needs {least}")
    rows = tokens.unfold(0, ROW_TOKENS, ROW_TOKENS)
    rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]
    held_out, rows = rows[: options.batch], rows[options.batch :]

    dist.init_process_group(options.backend)
    launch.say(
        f"fine-tuning {options.model} on {rows.numel()} tokens: backend {dist.get_backend()}, "
        f"ranks {dist.get_world_size()}, batch {options.batch}"
    )
    torch.manual_seed(dist.get_rank())  # for dropout
    shard(model)
    before = evaluate(model, held_out)
    train(model, rows, options.steps, options.batch)
    after = evaluate(model, held_out)
    launch.say(f"the loss on held-out text went from {before:.3f} to {after:.3f}")

    if options.save:
        on_rank_0 = StateDictOptions(full_state_dict=True, cpu_offload=True)
        weights = get_model_state_dict(model, options=on_rank_0)
        if dist.get_rank() == 0:
            model.save_pretrained(options.save, state_dict=weights)
            tokenizer.save_pretrained(options.save)
    launch.finish("" if after < before else "the loss did not fall; try more text or fewer --steps")


if __name__ == "__main__":
    main()
