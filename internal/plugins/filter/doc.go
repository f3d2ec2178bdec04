// Package filter holds the built-in filters. Importing it registers them.
package filter
