package httpclient

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestPoolHalvesWhenListenQueueOverflows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(Defaults().Connection)
		connect := func(n int, takes time.Duration) {
			began := time.Now()
			time.Sleep(takes)
			for range n {
				p.recordConnection(began)
			}
		}
		free := func(why string, expected int) {
			synctest.Wait()
			if got := cap(p.slots) - len(p.slots); got != expected {
				t.Errorf("%s: %d slots, want %d", why, got, expected)
			}
		}
		connect(20, time.Millisecond)
		connect(5, time.Second)
		free("connections are kept", 50)
		connect(100, time.Millisecond)
		for _, expected := range []int{12, 6, 4, 4} {
			connect(5, time.Second)
			free("attempts are ignored", expected)
		}
		time.Sleep(reductionDuration)
		free("later", 50)
	})
}
