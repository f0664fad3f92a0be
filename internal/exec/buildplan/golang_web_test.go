package buildplan

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestWhatMainAddsToAnAppIsFound(t *testing.T) {
	for body, want := range map[string]string{
		`log.Fatal(http.ListenAndServe(":80", app()))`:                             "",
		`s := &http.Server{Handler: app()}; s.ListenAndServe()`:                    "",
		`r, err := app(); check(err); r.Run(":80")`:                                "",
		`http.HandleFunc("/", app); http.ListenAndServe(":80", nil)`:               "",
		`http.ListenAndServe(":80", http.HandlerFunc(app))`:                        "",
		`http.ListenAndServe(":80", auth(other()))`:                                "",
		`http.ListenAndServe(":80", auth(app()))`:                                  "auth(app())",
		`var r = app(); s := &http.Server{Handler: cors.Default().Handler(r)}`:     "cors.Default().Handler(r)",
		`r := app(); r.Use(auth); http.ListenAndServe(":80", r)`:                   "r.Use(auth)",
		`app.Use(func(c *Context) { check(c); c.Next() })`:                         "app.Use(func(c *Context) {…",
		`app.HandleFunc("/admin", admin); http.ListenAndServe(":80", app)`:         `app.HandleFunc("/admin", admin)`,
		`http.Handle("/", auth(http.HandlerFunc(app))); http.ListenAndServe(a, b)`: "auth(http.HandlerFunc(app))",
	} {
		syntax, err := parser.ParseFile(token.NewFileSet(), "", "package main; func main() {"+body+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := addedByMain([]goFile{{syntax: syntax}}, "app"); got != want {
			t.Errorf("in %s: got %q, want %q", body, got, want)
		}
	}
}
