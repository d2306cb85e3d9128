// Leaks C memory from Go: directly, through a C function, and from many goroutines.
package main

/*
#include <stdlib.h>
void *volatile latest;
__attribute__((noinline)) static void make_row(void) { latest = malloc(500); }
*/
import "C"

import "sync"

//go:noinline
func loadImage() { C.malloc(1000) }

//go:noinline
func addRow() { C.make_row() }

// The recursion makes Go move the goroutine's stack.
func descend(depth int) {
	loadImage()
	if depth > 0 {
		descend(depth - 1)
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 20; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			descend(99)
		}()
		addRow()
	}
	group.Wait()
}
