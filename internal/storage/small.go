package storage

import (
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

// smallFileSize is the size below which one file cannot keep several cores busy.
const smallFileSize = 256 << 10

// EachSmall calls visit, concurrently, with the index of each name that is a
// small regular file or archive member.
func EachSmall(names []string, visit func(i int)) {
	var group sync.WaitGroup
	var nextIndex atomic.Int64
	for range min(runtime.GOMAXPROCS(0), len(names)) {
		group.Go(func() {
			for i := int(nextIndex.Add(1) - 1); i < len(names); i = int(nextIndex.Add(1) - 1) {
				if info, err := os.Stat(names[i]); err == nil && names[i] != Stdin && info.Mode().IsRegular() && info.Size() < smallFileSize || isSmallMember(names[i]) {
					visit(i)
				}
			}
		})
	}
	group.Wait()
}
