<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0">
<channel>
<title>An example job board</title>
<link>http://localhost:8080/</link>
<description>New jobs</description>
<item><title>Job 1</title><link>http://localhost:8080/jobs/1</link></item>
<item><title>Job 2</title><link>http://localhost:8080/jobs/2</link></item>
</channel>
</rss>
