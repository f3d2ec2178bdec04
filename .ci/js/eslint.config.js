import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

export default defineConfig(js.configs.recommended, {
  languageOptions: { globals: globals.browser },
  rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
});
