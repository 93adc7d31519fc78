"""Delimited text: its header, quotes, lists, numbers, dates and pages."""

from tests.fuzz.targets import _logs

SEEDS = [
    b"ts,id,user,item,clicked,propensity,age,user_tags,item_price,title\n"
    b'2026-03-04 10:00:05,v1,007,a9,1,0.05,31,a|b,"1,234.5","Rates,\n""fall"""\n'
    b"1772409600000,v2,,a1,no,0.125,,[],12,x\n1772409601,v3,u,a1,0,,18-24,c,NULL,y\n",
    b"Export\r\n\r\nTime;Page;Position;Item ID;Click;click_ts;context_bid;User\r\n"
    b"13/04/2026 10:00;p;2;b;yes;13/04/2026 10:01;0,5;u\r\n"
    b"13/04/2026 10:00;p;1;a;no;;1.234,5;u\r\n03/04/2026 1:00 PM;q;1;a;1;;7;\r\n",
    b"ts\titems\tclicked\tclick_ts\tpool\tcontext\tquery\tcontext_bid\n"
    b'1772409600\t["a", "b"]\tb a\t1772409601|1772409602\ta b c\t{"m": [1, 2]}\tred\t1|2.5\n'
    b"1772409700\t1|2|3\t1\t\t\t\tblue\tlow\n1772409800\tc\t[]\t\tc\tnull\t\t\n",
    b"type,date,time,view_id,user,item,page\nView,2026-03-04,10:00:00,v,u,a,p\n"
    b"click,2026-03-04,10:00:04,v,u,a,p\nclick,2026-03-04,10:00:05,,u,a,\n",
    b"ts,items,clicked,user_tags,user_price,context\n\n"
    b'1772409600,"[""a\\u00e9"", ""b c""]",b c,"[\'x\' \'y\']","$1,234.50",home\n,,,,,\n'
    b'1772409601,"{1,2}",2.0,x|y,(5),\n1772409602,a;b,,[],7%,\n1772409603,a,a,,-3 \xe2\x82\xac,,\n',
]


def run(data, folder):
    _logs.read(data, folder, "csv")
