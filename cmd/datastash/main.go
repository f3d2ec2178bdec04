// Command datastash gets messy CSV, JSON, XML and log files into APIs,
// databases and clean files.
package main

import "datastash/app"

func main() { app.Main() }
