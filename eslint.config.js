import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["crates/meter-cli/page/vendor", "target"] },
  js.configs.recommended,
  { files: ["crates/meter-cli/page/**"], languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } } },
  { files: ["tests/**", "crates/*/tests/**"], languageOptions: { globals: globals.node } },
  // What a test hands to the page runs there.
  { files: ["crates/meter-cli/tests/**"], languageOptions: { globals: globals.browser } },
];
