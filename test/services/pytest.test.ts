import { test } from "vitest";
import { expectFixed } from "../support/fix.ts";
import { program } from "../support/programs.ts";

test("a real pytest project is fixed", () => {
  const files = {
    "add.py": "def add(a, b):\n    return a - b\n",
    "test_add.py": "from add import add\ndef test_add():\n    assert add(2, 3) == 5\n",
  };
  return expectFixed(files, [program("PYTEST", "pytest", "pip install pytest")], 1);
});
