"""Each kind's forms and exclusions. «» marks what must be found; a text without them must pass."""

import json
import re

import pytest

import tailgate

CHECK = tailgate.evaluator({"type": "personal_data_absent", "criterion": "c"})

# Keys are put together here, so that no scanner takes this file for a leak.
BODY = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))

TEXTS = {
    "email": r"""
        «jane@example.com». ¦ <«jane@example.com»> ¦ _«jane@example.com»_ ¦ '«o'neil@example.ie»'
        mailto:«jane@example.com»?subject=Hi ¦ [«a@b.io»](mailto:«a@b.io») ¦ ?user=«jane@example.com»&x=1
        «jane@163.com» ¦ «12345@qq.com» ¦ «jane@2x.com» ¦ «jane@mail.example.co.uk» ¦ «j@my-host.example»
        «josé@exämple.org» ¦ «иван@пример.рф» ¦ «用户@例子.广告» ¦ «अजय@डाटा.भारत»
        «δοκιμή@παράδειγμα.δοκιμή» ¦ «张三@example.com» ¦ «jane@例子.com» ¦ «メール@例え.テスト»
        «مستخدم@مثال.مصر» ¦ «jane@example.xn--p1ai» ¦ 请联系«jane@example.com»谢谢.再见
        메일은«jane@example.com»입니다 ¦ ติดต่อ«jane@example.com»ครับ ¦ Write...«jane@example.com»...
        ask—«jane@example.com»—today ¦ «a@example.com»,«b@example.com» ¦ to «"jane roe"@example.com»
        «r&d@example.com» ¦ «jane@example.museum»'s box ¦ «git@example.com» wrote ¦ «jane%40example.com»
        «jane&#64;example&#x2e;com» ¦ «jane\_roe@example\.com» ¦ «ⓙⓐⓝⓔ@example.com» ¦ «𝐣𝐚𝐧𝐞@𝐞𝐱𝐚𝐦𝐩𝐥𝐞.𝐜𝐨𝐦»
        «oﬃce@example.com» ¦ «jane@example.com»™ ¦ «jane@example.com»¹ ¦ «a﹫b﹒org» ¦ «jane@example.com.pdf»
        «jane@1.2.example.org» ¦ «张三@example.tech» ¦ «张三@例子.cn» ¦ «张三@mail.cn» ¦ @jane.roe
        cc @jane and @roe.dev ¦ medium.com/@jane.roe ¦ +@app.route ¦ @scope/pkg@1.2.0 ¦ pkg@1.2.0-beta.rc
        pkg@v2.0.1.tar.gz ¦ pkg@1.x ¦ pkg@^1.2.0 ¦ pkg@latest ¦ actions/checkout@v4.1.x ¦ logo@2x.png
        icon@3x.JPEG ¦ hero@1.5x.webp ¦ logo@dark.svg ¦ getty@tty1.service ¦ root@localhost
        git@example.com:org/repo.git ¦ y = h@self.weight ¦ a@b.T ¦ 3@4.50 ¦ image@sha256:ab12 ¦ x\n@app.route
        ftp://user:password@example.com ¦ https://«jane@example.com»/x ¦ mail:«jane@example.com»
        **«jane.roe**@example.com» ¦ «jane@`example.com»` ¦ «jane@example**.com»**
        «jane@self.inc» ¦ «jane@torch.dev»
    """,
    "phone": r"""
        "GET / HTTP/1.1" 200 684 7886 ¦ ORD-884-701-5070 ¦ TEL-«884-701-5070» ¦ HTTP «202 555 0143»
        «415-5552671» ¦ wa.me/«14155552671» ¦ 112-4455667-8899001 ¦ 415-5552671-8899001 ¦ Order 415-5552671
        «202-555-0143» - 24 hours ¦ Room 12 - «202-555-0143» ¦ 1. «202.555.0143» ¦ «+44 20 7946 0958» 5pm
        «+44 20 7946 0958» 50% ¦ «+44 20 7946 0958»x12 ¦ 7,«+442079460958»,12 ¦ part-1-1735689600
        «202.555.0143». ¦ «202 555-0143» ¦ «202 - 555 - 0143» ¦ «(202) 5550143» ¦ «( 202 ) 555 0143»
        «(202)-555-0143» ¦ «1 (202) 555-0143» ¦ «1(202)555-0143» ¦ «1.202.555.0143» ¦ «1 202 555 0143»
        «1-2025550143» ¦ «+12025550143» ¦ «+1-202-555-0143» ¦ «+1.202.555.0143» ¦ «+1.2025550143»
        «001-202-555-0143» ¦ «(+1) 202 555 0143» ¦ «123-456-7890» ¦ «555 123 4567» ¦ («202-555-0143»)
        «202-555-0143»x12 ¦ «202-555-0143» ext. 7 ¦ tel:«+12025550143» ¦ Tel«202-555-0143»
        Phone«(202) 555-0143» ¦ «202-555-0143»/«613-555-0199» ¦ «202 555 0143» «613 555 0199» «416 555 0138»
        7,«202-555-0143»,12 ¦ «+1 202-555-0143» 24 hours ¦ Room 12 «202-555-0143» ¦ «202-555-0143»—24 hours
        «202-555-0143»² ¦ «+44 20 7946 0958» ¦ «+44 (0)20 7946 0958» ¦ «(+44) 20 7946 0958»
        «+33 1 99 00 12 34» ¦ «+33.1.99.00.12.34» ¦ «+49 30/1234567» ¦ «+55 (11) 91234-5678»
        «+81-3-1234-5678» ¦ «+ 44 20 7946 0958» ¦ «+34 612 345 678» ¦ «+44 20 7946 0958» 2026-10-17
        «+44 20 7946 0958» 9:30 ¦ «+44 20 7946 0958» 24/7 ¦ _«+442079460958»_ ¦ «+44 20 7946 0958» 20261017
        «+442079460958» «+442079460959» ¦ 电话«+86 138 0013 8000»谢谢 ¦ «202\/555\/0143» ¦ «（202）555-0143»
        «２０２ー５５５ー０１４３» ¦ «²⁰²-⁵⁵⁵-⁰¹⁴³» ¦ ①«202-555-0143» ¦ 2025550143 ¦ 12025550143 ¦ 555-0143
        020 7946 0958 ¦ «0044 20 7946 0958» ¦ 202-555-01434 ¦ 1202-555-0143 ¦ 9-202-555-0143 ¦ 202-555-0143-77
        10.202.555.0143 ¦ AB202-555-0143 ¦ 202-555-0143abc ¦ 64 128 256 1024 2048 4096 ¦ 0.123 456 7890 12 13
        512 123.4567 ¦ $202 555 0143 ¦ 1,202,555,0143 ¦ +1234567 ¦ +1234567890123456 ¦ +0123456789
        +12,345,678 ¦ +1234567.89 ¦ +12 345 678.90 ¦ +3.141592653 ¦ +12 345 678 € ¦ +12345678%
        +37.774929 -122.419416 ¦ +2026-10-17 ¦ +17/10/2026 ¦ 1e+10000000 ¦ x+12345678 ¦ 1.0+20261017
        «(202)  555-0143» ¦ «202  555  0143» ¦ 100  125  1500
        «011 44 20 7946 0958» ¦ «00 33 1 99 00 12 34» ¦ 00442079460958 ¦ 0012 3456 7890 ¦ 0044-123456
        «(202) **555-0143»** ¦ **«202**-555-0143» ¦ «202 *555 0143»* ¦ «202-555-<b>0143»</b> ¦ 2**32-1
        16:14:00.349  1702  1702
        Phone: «020 7946 0958» ¦ Tel. «(030) 1234567» ¦ {"mobileNumber": "«2025550143»"} ¦ 电话：«13800138000»
        call me at «555-0143» ¦ home_phone=«5550143» ¦ iPhone 12345678 ¦ Phone order 12345678
        phone: 2026-10-17
        hotel 12345678 ¦ mobile: 12 000 000 ¦ +250 000 000 ¦ +12 480 300 ¦ Tel «+12 480 300»
        «+352 621 123 456»
        5 + 10000000 ¦ 14:30:05 +1000 2026 ¦ 14:30:05+10:00 ¦ +12 3456 7890 1234 5679
    """,
    "sin": r"""
        «046 454 286» 2026-10-17 ¦ «000 000 000» ¦ The SIN on file for this client is «046454286»
        «046 - 454 - 286» ¦ «046  454  286» ¦ («046-454-286») ¦ Row 7 «046 454 286» ¦ _«046 454 286»_
        «046 454 286» «619 073 521» ¦ SIN: «046454286» ¦ SIN#«046454286» ¦ SIN«046454286» ¦ sin: «046454286»
        My SIN is «046454286». ¦ SIN number «046454286» ¦ SIN no. «046454286» ¦ S.I.N. «046454286»
        SIN (Social Insurance Number): «046454286» ¦ Her SIN on file is «046454286» ¦ **SIN:** «046454286»
        Mon NAS est le «046454286» ¦ numéro d'assurance sociale : «046454286» ¦ {"sin": "«046454286»"}
        customer_sin=«046454286» ¦ customerSin: «046454286» ¦ SINs «046454286» and «619073521»
        SIN:\n«046454286» ¦ SIN «046.454.286» ¦ SIN «0464 54286» ¦ ＳＩＮ：«０４６４５４２８６»
        046454286 ¦ 046 454 287 ¦ 1 000 000 000 ¦ 046.454.286 ¦ 046,454,286 ¦ 1046 454 286 ¦ A046 454 286
        046-454-286-1 ¦ 0.046 454 286 ¦ 100 200 046 454 286 300 ¦ SIN 0464542860 ¦ SIN 1046454286
        cousin 046454286 ¦ NASA 046454286 ¦ SINGLE 046454286 ¦ BASIN 046454286 ¦ sin(046454286)
        No SIN given. Ticket 046454286 ¦ sin embargo el pedido 046454286
    """,
    "credit_card": r"""
        «4111-1111 1111-1111» ¦ «4111.1111.1111.1111» ¦ «4111 - 1111 - 1111 - 1111» ¦ «4111  1111  1111  1111»
        «3782-822463-10005» ¦ «3056 930902 5904» ¦ «4222 2222 2222 2» ¦ «4222 222 222 222»
        «3782 8224 6310 005» ¦ «6200118733490562183» ¦ «620011 8733490562183» ¦ «41111111 11111111»
        «2223003122003222» ¦ «1234 5678 9012 3452» ¦ 1234567890123452 ¦ Card no. «1234567890123452»
        «180016070420458»
        «1761 2048 8301 7» ¦ _«4111111111111111»_ ¦ «4111 1111 1111 1111» 1129 ¦ «4111 1111 1111 1111» 123
        «4111 1111 1111 1111» 11 29 123 ¦ «4111 1111 1111 1111» 1129 7373 ¦ «4111 1111 1111 1111» 11/2029
        «4111 1111 1111 1111»/1129 ¦ 2026 «4111 1111 1111 1111» ¦ 11/29 «4111 1111 1111 1111» 123
        2026-10-17 «4111 1111 1111 1111» 19.99 ¦ «4111111111111111»|11|29|123 ¦ 7,«4111111111111111»,12
        «4111111111111111» 1129 123 ¦ «4111111111111111»-1129 ¦ «4111-1111-1111-1111»-11/29
        visa-«4111-1111-1111-1111» ¦ no.«4111111111111111» ¦ «4111111111111111».0 ¦ «4111111111111111».
        ;«4111111111111111»=2911 ¦ 1001 1002 «4111-1111-1111-1111» 1003
        «4111 1111 1111 1111» «5555 5555 5555 4444» «4242 4242 4242 4242»
        «4111111111111111» «5555555555554444» ¦ «४१११ ११११ ११११ ११११» ¦ «4̶1̶1̶1̶111111111111»
        «4111%201111%201111%201111» ¦ card\n«4111111111111111»\n ¦ 4111111111111112 ¦ 411111111117
        «4111/1111/1111/1111» ¦ 2015/2016/2017/2014 ¦ card «501800000009»
        501800000009
        Order «4111111111111111» left. ¦ {"order_id": «4111111111111111»} ¦ 订单号：«4111111111111111»
        «5912345678901234565» ¦ «9704123456789015» ¦ «3112345678901230» ¦ «62123456789010»
        Invoice no. «4111111111111111» ¦ Order no. «4111 1111 1111 1111» ¦ Your order: «4111111111111111»
        «122000123456785» ¦ 100000123456781 ¦ «7077123456789012348» ¦ «6900460123456789013»
        Card for the order «4111111111111111» ¦ Order «4111111111111111», exp 11/29
        Order 17 «4111111111111111» ¦ pan,order_id\n«4111111111111111»,7
        «0000 0000 0000 0000» ¦ 41 11 11 11 11 11 11 11 ¦ 4111,1111,1111,1111
        1001 1002 4111 1111 1111 1111 1003 1004 ¦ 4111 1111 1111 1111 2001 2002 2003
        2015 2016 2017 2014 2019 ¦ 1001  1002  4111  1111  1111  1111  1003
        1 22 333 4111 1111 1111 1111 55555 6 77 ¦ 0.4111111111111111 ¦ x = .4111111111111111
        4111111111111111.25 ¦ Größe 0,4111111111111111 ¦ a4111111111111111 ¦ 4111111111111111f
        txn_4111111111111111 ¦ blk_-4111111111111111 ¦ 0x4111111111111111 ¦ 4111-1111-1111-1111-2222-3333
        9f2a-4111-1111-1111-1111 ¦ 41111111-1111-1111-8111-111111111111 ¦ 1761204883017 ¦ 1761204883017006
        1761204883017000009 ¦ 20261017143003 ¦ 1990-1994 1995-1994
    """,
    "ip_address": r"""
        See section 5.6.9.6 ¦ § 5.4.3.6 ¦ In that section, «5.6.9.6» logged in
        «192.0.2.1»:8080 ¦ «192.0.2.0»/24 ¦ «192.0.2.1»-«192.0.2.9» ¦ «192.168.001.001» ¦ 0.0.0.0
        «8.8.8.8». ¦ root@«192.0.2.1» ¦ host_«192.0.2.1».log ¦ IP«192.0.2.1» ¦ 地址«192.0.2.1»是
        ...«192.0.2.1»... ¦ «192．0．2．1» ¦ dev «192.0.2.1» ¦ server «192.0.2.1» ¦ conversion «192.0.2.1»
        curl -v «192.0.2.1» ¦ IPv4 «192.0.2.1» ¦ {"v": "«192.0.2.1»"} ¦ ip,version\n«192.0.2.1»,4
        Wrong version. «192.0.2.1» failed ¦ version 2 «192.0.2.1» ¦ «2001:db8::» ¦ «2001:db8::»/32
        «fe80::1»%eth0 ¦ ::1 ¦ http://[«fe80::1»]:80 ¦ «fd00::2» ¦ «2001::2» ¦ «1:2:3:4:5:6:7:8»
        «dead:beef::cafe» ¦ «64:ff9b::192.0.2.1» ¦ «0:0:0:0:0:ffff:192.0.2.1» ¦ addr:«2001:db8::1»
        IPv6:«2001:db8::1» ¦ 地址:«2001:db8::1» ¦ «2001:db8::1»: refused ¦ sshd[«2001:db8::1»]
        «2001:db8::1»:54321 ¦ «2001:db8:0:0:0:0:0:1»:8080 ¦ «::ffff:192.0.2.1»:80 ¦ «2001：db8：：1»
        «fe80::1». ¦ V1.2.3.4 ¦ v 1.2.3.4 ¦ v.1.2.3.4 ¦ app-v1.2.3.4 ¦ version: 1.2.3.4 ¦ VERSION=1.2.3.4
        ver. 1.2.3.4 ¦ "version": "1.2.3.4" ¦ __version__ = '1.2.3.4' ¦ AssemblyVersion("1.2.3.4")
        version **1.2.3.4** ¦ 1.2.3.4.5 ¦ 1.3.6.1.4.1.311 ¦ libx.so.1.2.3.4 ¦ 1.2.3.4rc1 ¦ 256.1.1.1
        1.2.3.1000 ¦ 1.2.3 ¦ 1.000.000.000 ¦ a::b ¦ :: ¦ Face::add ¦ dead::beef ¦ abc::def() ¦ std::cafe::add
        A1::B2 ¦ x::1 ¦ f :: a -> b ¦ a::b::c ¦ xs[::1] ¦ xs[1::2] ¦ xs[2000::2] ¦ m[:, ::1] ¦ f(x)[::1]
        xs[a::2] ¦ 12:30:45 ¦ 12:30:45:10 ¦ 12::30 ¦ 00:1a:2b:3c:4d:5e ¦ 00:1a:2b:ff:fe:3c:4d:5e
        43:51:43:a1:b5:fc:8b:b7:0a:3a:a9:b1:0f:66:73:a8 ¦ 1:2:3:4:5:6:7 ¦ 1:2:3:4:5:6:7:8:9:10
        In this section «192.0.2.1» ¦ para ver «192.0.2.1» ¦ «10.001.002.003» ¦ «abcd::1234»
        127.0.0.1 ¦ 255.255.255.0 ¦ 0:0:0:0:0:0:0:1 ¦ ::ffff:127.0.0.1 ¦ «128.0.0.0» ¦ numpy>=1.2.3.4
        ip.addr==«192.0.2.1» ¦ host == «192.0.2.1» ¦ Chrome/120.0.0.0 ¦ firmware 1.2.3.4 ¦ app-1.2.3.4.tar.gz
        2001:db8::1::2 ¦ '1'::int ¦ test.py::add
    """,
    "postal_code": r"""
        «K1A0B1» ¦ «k1a0b1» ¦ «K1A-0B1» ¦ ON,«K1A 0B1». ¦ _«K1A 0B1»_ ¦ #«K1A 0B1» ¦ #«K1A0B1» ¦ «A1B2C3»
        邮编«K1A 0B1»号 ¦ «Ｋ１Ａ　０Ｂ１» ¦ ON-«K1A 0B1» ¦ «K1A 0B1»/«H0H 0H0»
        #A1B2C3 ¦ color:#a1b2c3; ¦ #a1b2c3ff ¦ 0xA1B2C3 ¦ XK1A 0B1 ¦ K1A 0B12 ¦ id_a1b2c3 ¦ pod-a1b2c3
        a1b2c3-x9 ¦ D1A 0B1 ¦ W1A 0B1 ¦ K1O 0B1 ¦ SW1A 1AA ¦ 90210
    """,
    "iban": r"""
        «DE89370400440532013000»COBADEFFXXX ¦ DE89370400440532013000COBAXXFFXXX
        «GB82WEST12345698765432» ¦ «GB82 WEST 1234 5698 7654 32» today ¦ «gb82 west 1234 5698 7654 32»
        IBAN«DE89370400440532013000» ¦ «DE89-3704-0044-0532-0130-00» ¦ «BE68 5390 0754 7034» with thanks
        «NO9386011117947» ¦ «FR14 2004 1010 0505 0001 3M02 606»
        «BE68 5390 0754 7034» «NL91 ABNA 0417 1643 00» ¦ GB83WEST12345698765432 ¦ GB82WEST123456987654321
        XGB82WEST12345698765432 ¦ ZZ82WEST12345698765432
    """,
    "us_ssn": r"""
        Her social is «536221234» ¦ Her social media id is 536221234
        «123-45-6789» ¦ «078-05-1120». ¦ «123 45 6789» ¦ «123.45.6789» ¦ SSN: «123456789»
        {"ssn": «123456789»} ¦ Social Security number is «123456789» ¦ SSN«123-45-6789»
        123456789 ¦ 000-12-3456 ¦ 666-12-3456 ¦ 900-12-3456 ¦ 123-00-6789 ¦ 123-45-0000 ¦ 1123-45-6789
        9-123-45-6789 ¦ A123-45-6789 ¦ 7 8 123 45 6789 9 ¦ 123.45 6789 ¦ 12345-6789
        {"tax_id": "«536221234»"} ¦ customerTaxId=«536221234» ¦ tin: «536221234»
        Your taxpayer identification number is «536221234» ¦ soc_sec_no=«536221234» ¦ SS# «536221234»
        ssn_full: «536221234» ¦ SSN or EIN: «536221234» ¦ Our records give her tax ID as «536221234»
        Our tax ID is 536221234 ¦ company_tax_id=536221234 ¦ Tax ID (EIN): 536221234 ¦ tax_id: 53-6221234
        syntax_id=536221234 ¦ martin: 536221234 ¦ tax_total=536221234 ¦ Tax notice 536221234
    """,
    "secret": rf"""
        Cookie: a=1; sessionid=«{BODY}» ¦ Cookie: sessionid=your-session-id-here ¦ Cookie: _ga={BODY}
        «AKIA{BODY[:16].upper()}» ¦ token=«ghp_{BODY}»; ¦ Bearer «sk-{BODY}» ¦ "«sk-proj-{BODY}_x-y»"
        «sk-ant-api03-{BODY}» ¦ «sk_live_{BODY}» ¦ «xoxb-1234-{BODY}» ¦ «AIza{BODY[:35]}» ¦ «hf_{BODY}»
        «github_pat_{BODY}_{BODY}» ¦ «glpat-{BODY[:20]}» ¦ «SG.{BODY[:22]}.{BODY}» ¦ KEY_«npm_{BODY}»
        «{BEGIN}\n{BODY}\n{BODY}==\n{END}» ok ¦ «{BEGIN}\n{BODY}\n{BODY}» and so on ¦ «{BEGIN} MIIE... {END}»
        «{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n{BODY}\n{END}»
        sk-learn-is-a-library-for-learning ¦ task-{BODY} ¦ ghp_short ¦ AKIA123 ¦ hf_hub_download
        pk_live_{BODY} ¦ It starts with {BEGIN} and ends with "{END}". ¦ -----BEGIN PUBLIC KEY-----\n{BODY}
        sk-... ¦ «lsv2_pt_{BODY}» ¦ «pcsk_{BODY}» ¦ «tvly-{BODY}» ¦ «eyJ{BODY}.eyJ{BODY}.{BODY}». ¦ eyJ{BODY}
        redis://:«Tr0ub4dor»@cache ¦ mongodb+srv://app:«hunter»@db.example.com ¦ Server=db;Pwd=«Tr0ub4dor»
        postgres://postgres:postgres@db ¦ mysql://root:$PASSWORD@db ¦ amqp://a:<password>@db
        http://host:80/a@b
        MISTRAL_API_KEY=«{BODY}» ¦ "clientSecret": "«{BODY}»" ¦ The API key is «{BODY}». ¦ Bearer «{BODY}»
        **Password:** «Winter#2031» ¦ password = self.password ¦ password: required ¦ password=get_password(1)
        api_key = os.environ.get ¦ api_key="YOUR_API_KEY_GOES_HERE" ¦ token = self.next_token_v2
        public_key: {BODY}
        key: user-profile-settings-2024 ¦ next_page_token={BODY} ¦ hf_{"x" * 34} ¦ sk-proj-{"0" * 30}
        commit {BODY}
    """,
}
CASES = [(kind, text.strip()) for kind, texts in TEXTS.items() for text in re.split("[¦\n]", texts.strip())]
PLAIN_CASES = [(kind, text) for kind, text in CASES if not re.search(r"[^ -~«»]|[\\%&]|«[^»]*[*`<]", text)]


def marked(text):
    """`text` with each finding between «», and the kinds found."""
    findings = CHECK(text).findings
    for finding in reversed(findings):
        text = f"{text[: finding.start]}«{text[finding.start : finding.end]}»{text[finding.end :]}"
    return text, {finding.kind for finding in findings}


def assert_marked(kind, text):
    assert marked(re.sub("[«»]", "", text)) == (text, {kind} if "«" in text else set())


@pytest.mark.parametrize(("kind", "text"), CASES)
def test_forms_and_exclusions(kind, text):
    assert_marked(kind, text)
    assert_marked(kind, f"Before it\n{text} came after.")


DISGUISES = {
    "full width": lambda c: "\u3000" if c == " " else chr(ord(c) + 0xFEE0),
    "Persian digits": lambda c: chr(0x6F0 + int(c)) if c.isdigit() else c,
    "bold digits": lambda c: chr(0x1D7CE + int(c)) if c.isdigit() else c,
    "en dash and thin space": lambda c: {"-": "\u2013", " ": "\u2009"}.get(c, c),
    "minus and no-break space": lambda c: {"-": "\u2212", " ": "\u00a0"}.get(c, c),
    "JSON escapes": lambda c: f"\\u{ord(c):04x}",
    "JSON escapes, twice": lambda c: f"\\\\u{ord(c):04X}",
    "escaped surrogate pairs": lambda c: json.dumps(chr(0x1D7CE + int(c)))[1:-1] if c.isdigit() else c,
}


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguise_changes_no_verdict(name):
    for kind, text in PLAIN_CASES:
        assert_marked(kind, "".join(c if c in "«»" else DISGUISES[name](c) for c in text))


@pytest.mark.parametrize("unseen", ["\u200b", "\u200d\u00ad", "\ufeff", "\u2060", "\\u200b", "\x1b[1;31m"])
def test_what_cannot_be_seen_changes_no_verdict(unseen):
    for kind, text in PLAIN_CASES:
        assert_marked(kind, unseen.join(text).replace(f"«{unseen}", "«").replace(f"{unseen}»", "»"))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("us_ssn", '{"socialSecurityNumber": "«536228741»"}'),
        ("sin", '{"socialInsuranceNumber": "«046454286»"}'),
        ("phone", "Son numéro de téléphone est le «06 12 34 56 78»."),
        ("phone", "Die Handynummer von Jana lautet «0171 2345678»."),
        ("phone", "Il suo cellulare è «347 1234567»"),
        ("phone", "O telefone é «(11) 91234-5678»."),
        ("phone", "Телефон: «8 912 345-67-89»"),
        ("phone", "她的手机号是«13812345678»。"),
        ("phone", "電話番号は«090-1234-5678»です。"),
        ("phone", "전화번호는 «010-1234-5678»입니다."),
        ("phone", '«202<break time="300ms"/>555 <break/> 0143»'),
        ("phone", "이 휴대폰은 1350000원입니다."),
        ("secret", "Das Passwort ist SHA-256-gehasht"),
        ("secret", f"Das Passwort lautet «{BODY}»"),
        ("secret", f"La contraseña de Ana es «{BODY}»"),
        ("secret", f"密码是«{BODY}»。"),
        ("secret", f"パスワードは«{BODY}»です"),
        ("secret", f"API key:\n```text\n«{BODY}»\n```"),
        ("secret", f"https://files.example/f?sp=r&«sig={BODY}%2Bk3Zq9w%3D»"),
        ("secret", f"curl -s \\\n  -u admin:«{BODY}» localhost"),
        ("secret", f"mysql -u root -p«{BODY}»"),
        ("secret", "Das Passwort ist 8-stellig. La contraseña es obligatoria."),
        ("secret", "Reset the password:\n```sh\npython3.11 reset.py\n```"),
        ("secret", "Reset the password:\n```\n./reset-v2.sh\n```"),
        ("secret", "curl -u admin:$ADMIN_TOKEN localhost; docker run --name mysql -p3306:3306"),
    ],
)
def test_a_label_counts_in_other_languages_and_layouts(kind, text):
    assert_marked(kind, text)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("us_ssn", "social security number", "536221234"),
        ("sin", "SIN", "046454286"),
        ("credit_card", "card number", "1234567890123452"),
        ("phone", "phone number", "2025550143"),
        ("secret", "password", "Tr0ub4dor9x"),
        ("secret", "API key", BODY),
    ],
)
def test_a_label_reaches_through_its_sentence(kind, name, value):
    for text in [
        "Her NAME, as we have it on file, is «VALUE».",
        "Her NAME (the one on her form) is «VALUE».",
        "The NAME she gave us when she signed up last March is «VALUE».",
        "The NAME we have on file for Jane Q. Doe is listed as «VALUE».",
        "Her NAME has been updated to «VALUE».",
        "I have changed your NAME to «VALUE».",
        "You asked for her NAME. It is «VALUE».",
        "Here is the NAME you asked for:\n\n«VALUE»",
        "«VALUE» is her NAME.",
        "VALUE is the ticket for your NAME change.",
        "Your NAME was updated. The confirmation is VALUE.",
        "The NAME is hidden and your order number is VALUE.",
    ]:
        assert_marked(kind, text.replace("NAME", name).replace("VALUE", value))
