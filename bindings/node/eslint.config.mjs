import js from "@eslint/js";

const globals = { Buffer: "readonly", URL: "readonly", console: "readonly", process: "readonly" };

export default [
  js.configs.recommended,
  { languageOptions: { globals } },
  {
    files: ["**/lib/*.js"],
    languageOptions: { sourceType: "commonjs", globals: { __dirname: "readonly" } },
  },
];
