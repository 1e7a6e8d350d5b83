import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target", ".tools", "**/.venv"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["crates/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "bench/**", "*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
