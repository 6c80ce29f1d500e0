import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["src/ui/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["src/agents/**/*.js"], languageOptions: { globals: globals.node } },
];
