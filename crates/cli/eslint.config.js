import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["src/user/dashboard/vendor"] },
  js.configs.recommended,
  { files: ["src/**"], languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];
