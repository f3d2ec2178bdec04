// Package libraries benchmarks each hand-written parser and writer beside the
// library that it replaces, after checking that both give the same result. It is a
// separate module so that the libraries stay out of datastash's dependencies.
//
//	go -C bench/libraries test -bench .
//
// It needs Unix. The metric cpu-ratio is the library's CPU time divided by datastash's.
package libraries
