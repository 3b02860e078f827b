// Fixed work in the standard library. `shop PERCENT FILE` makes parse so much slower, and writes
// a CPU profile.
package main

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"sort"
	"strconv"
	"strings"
	"sync"
)

var word = regexp.MustCompile(`[a-z]+ [0-9]*[13579]"`)

func parse(text []byte, times int) {
	for range times {
		json.Compact(new(bytes.Buffer), text)
	}
}

func serve(slower int) {
	var orders []map[string]any
	for n := range 300 {
		orders = append(orders, map[string]any{"id": n, "item": fmt.Sprint("item ", n*n)})
	}
	packer, _ := flate.NewWriter(io.Discard, 6)
	for range 800 {
		text, _ := json.Marshal(orders)
		parse(text, 10+slower/10)
		word.FindAll(text, -1)
		sort.Strings(strings.Split(string(text), ","))
		packer.Write(text)
	}
}

func main() {
	slower, _ := strconv.Atoi(os.Args[1])
	file, err := os.Create(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	pprof.StartCPUProfile(file)
	var workers sync.WaitGroup
	for range 2 {
		workers.Add(1)
		go func() { defer workers.Done(); serve(slower) }()
	}
	workers.Wait()
	pprof.StopCPUProfile()
}
