package sandbox

import "os"

// init starts a sandbox's first process before most of the server's libraries initialise themselves, which would be
// most of its start-up time. Go initialises this package before net/http, and so before every library that imports it.
func init() {
	if os.Args[0] == InitName {
		Init()
	}
}
