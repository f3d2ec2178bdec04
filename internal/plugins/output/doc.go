// Package output holds the built-in outputs. Importing it registers them.
package output
