// Package version names this release.
package version

// Number heads CHANGELOG.md.
const Number = "2.0.0"
