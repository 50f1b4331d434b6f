"""Where a stream's displaced files go. The server never deletes them."""

import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SetAside:
    root: Path
    stem: str  # The name of the stream's own folder.

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{self.stem}-{time.strftime('%Y%m%d-%H%M%S')}-", dir=self.root))

    def folders(self) -> list[Path]:
        ours = re.compile(rf"{re.escape(self.stem)}-\d{{8}}-\d{{6}}-\w+")
        return sorted(path for path in self.root.iterdir() if ours.fullmatch(path.name))
