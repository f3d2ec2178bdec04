//go:build !linux

package filetail

import "os"

func isOpenForWriting(*os.File) bool { return false }
