// Package codec holds the built-in codecs. Importing it registers them.
package codec
