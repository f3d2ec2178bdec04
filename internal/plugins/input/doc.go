// Package input holds the built-in inputs. Importing it registers them.
package input
