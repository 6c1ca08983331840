<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0">
<channel>
<title>An example blog</title>
<link>http://localhost:8080/</link>
<description>Two posts</description>
<item><title>Keeping a sourdough starter</title><link>http://localhost:8080/posts/sourdough.html</link></item>
<item><title>Tomatoes on a balcony</title><link>http://localhost:8080/posts/tomatoes.html</link></item>
</channel>
</rss>
