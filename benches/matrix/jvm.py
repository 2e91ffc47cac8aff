"""Runs Java classes beside SystemDS or SystemML, as setup.sh installed them."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

HOME = Path(os.environ["PEERS"]).resolve() / "matrix"


@dataclass
class Jvm:
    """One generation's Java command, with the class path that it needs."""

    java: list[str]
    jars: list[Path]
    release: int
    work: Path

    def class_path(self) -> str:
        return ":".join(map(str, [self.work, *self.jars]))

    def compile(self, *sources: Path) -> None:
        flags = ["--release", str(self.release), "-proc:none", "-nowarn", "-d", self.work]
        subprocess.run(["javac", *flags, "-cp", self.class_path(), *sources], check=True, stdout=2)

    def command(self, main: str, *arguments: object) -> list[str]:
        (self.work / "log4j.properties").write_text("log4j.rootLogger=OFF\n")
        flags = ["-Xmx5g", f"-Djava.io.tmpdir={self.work}", "-cp", self.class_path()]
        return [*self.java, *flags, main, *map(str, arguments)]

    def run(self, main: str, *arguments: object) -> str:
        """Gives what the class prints, and fails with its messages if it does."""
        done = subprocess.run(
            self.command(main, *arguments),
            capture_output=True,
            cwd=self.work,
            env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
            text=True,
        )
        if done.returncode:
            raise SystemExit(f"{main} failed:\n{done.stdout}{done.stderr}")
        return done.stdout


def systemds(work: Path) -> Jvm:
    work.mkdir(exist_ok=True)
    codecs = [*HOME.glob("spark3/snappy-java-*.jar"), *HOME.glob("spark3/lz4-java-*.jar")]
    opened = [f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.nio", "sun.nio.ch")]
    java = ["java", "--add-modules=jdk.incubator.vector", *opened]
    return Jvm(java, [HOME / "ds/SystemDS.jar", HOME / "ds/lib/*", *codecs], 17, work)


def systemml(work: Path) -> Jvm:
    work.mkdir(exist_ok=True)
    jars = [HOME / "ml/systemml-1.2.0.jar", HOME / "spark2/*"]
    return Jvm([str(HOME / "jdk8/bin/java")], jars, 8, work)
