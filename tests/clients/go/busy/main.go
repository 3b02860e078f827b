// Burns CPU and memory, and fights over a lock, under pyroscope-go until it is killed:
// busy URL TOKEN.
package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/grafana/pyroscope-go"
)

var (
	result uint64
	kept   [][]byte
	lock   sync.Mutex
)

//go:noinline
func hotFunction() {
	for number := range uint64(20_000_000) {
		result = result*31 + number%7
	}
}

//go:noinline
func allocate() {
	kept = append(kept[max(len(kept)-20, 0):], make([]byte, 1<<20))
}

//go:noinline
func contend() {
	for {
		lock.Lock()
		time.Sleep(5 * time.Millisecond)
		lock.Unlock()
	}
}

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	_, err := pyroscope.Start(pyroscope.Config{
		ApplicationName:   "busy.go",
		ServerAddress:     os.Args[1],
		BasicAuthUser:     "anyone",
		BasicAuthPassword: os.Args[2],
		Tags:              map[string]string{"region": "north"},
		UploadRate:        time.Second,
		ProfileTypes: append(pyroscope.DefaultProfileTypes, pyroscope.ProfileGoroutines,
			pyroscope.ProfileMutexDuration, pyroscope.ProfileBlockDuration),
	})
	if err != nil {
		log.Fatal(err)
	}
	go contend()
	go contend()
	for {
		pyroscope.TagWrapper(context.Background(), pyroscope.Labels("endpoint", "checkout"),
			func(context.Context) { hotFunction() })
		allocate()
	}
}
