"""Installs `pipelines/` and `transforms/` inside the package: others own those import names."""

from setuptools import find_packages, setup

OUTSIDE = {"tokenmill.pipelines": "pipelines", "tokenmill.transforms": "transforms"}

setup(
    packages=sorted(
        {
            *find_packages(include=["tokenmill", "tokenmill.*"]),
            *(f"tokenmill.{name}" for name in find_packages(include=["pipelines.*"])),
            *OUTSIDE,
        }
    ),
    package_dir={"tokenmill": "tokenmill", **OUTSIDE},
    package_data={"tokenmill": ["py.typed"], "tokenmill.inspection": ["page.html"]},
)
