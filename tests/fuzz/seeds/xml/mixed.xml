<?xml version="1.0"?><a xmlns="urn:a" b="&amp;&#233;"> <c/><d>e<![CDATA[<]]></d><!-- f --></a>
