# Words that the matcher needs to know, in lower case.

# They may stand before or after a name, and are no part of it.
titles: >
  mr mrs ms miss mx dr prof sir dame rev herr frau ing dipl dipl.-ing univ.prof jr sr ii iii iv md phd dds dvm
  esq mba b.a b.sc b.eng m.a m.sc

# Ordinary words that people are also called. A name of these alone counts only with capitals.
also_names: >
  amber angel april archer art ash august autumn baker ball banks barber bass beach bean bear bell berry best
  bill bird bishop black block blue bolt bond book booth branch brand bridge bridges bright brook brooks brown
  buck bud burns bush butler cannon carol carpenter carter case cash castle chambers chance chase cherry chip
  christian church clay cliff close cook cross crystal daisy dale dash dawn day dean diamond don dot drew driver
  duke earl early east english faith fall farmer field fields fine fish fisher flowers ford forest foster
  fountain fox frank free french friend frost garden gates gay gene glass glen gold golden good grace grant
  graves gray green grey grove guy hall hand hardy hart hazel head heath hill holiday holly hood hope horn house
  hunt hunter iris ivy jack jade jean joy judge june key king knight lake lamb lance lane law light lily line
  link little lock long love low major man march mark marks marsh mason max may meadows merry miles miller mills
  min moon moss new nick noble north page park parks pat patience pearl penny peoples pierce pike pool pope
  porter post potter power powers price prince rain ray read reed rice rich ring river rivers rob robin rock rod
  rose ross ruby rush sage sandy sharp shepherd short silver singer sky small snow south spring stark sterling
  still stone storm street strong sue summer summers sun sunny swift text turner victor villa violet wade wall
  walls ward waters way webb weeks wells west white wild will winter winters wise wolf wood woods young
  an can do go ha he her him ho in long ma me no on she so song tan to wan you
  bauer berg braun ernst fischer frei fuchs gross gut herbst jung kaiser klein koch kurz lang mai mann neu reich
  richter roth schwarz sommer stein voll weiss

# Ordinary words that hardly anybody is called. A row named "Test User" or "Summer Sale" proves nothing.
never_names: >
  a account address admin all and anonymous any applicable are at available back be by call card care center
  change check client code company contact customer data date default deleted delivery demo desk details due
  dummy email example first for from full given guest help home is it item known last list mail member my name
  next none not now number of offer office one online open or order our out pay payment phone plan please policy
  provided redacted refund removed request return sale sales sample service services shipping shop staff status
  store support system team test thank thanks the this time total unknown up user valued walk walk-in we with
  your
  angabe der die das gast keine konto kunde kundin nicht ohne unbekannt und

# Each is also written as the other.
streets:
  {street: st, road: rd, avenue: ave, drive: dr, lane: ln, boulevard: blvd, court: ct, place: pl, square: sq,
   terrace: ter, highway: hwy, parkway: pkwy, circle: cir, crescent: cres, trail: trl, way: wy}
directions: {north: n, south: s, east: e, west: w, northeast: ne, northwest: nw, southeast: se, southwest: sw}

# How a table may write a date, with spaces for its separators, and how a reply may.
dates: ["%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y"]
date_forms:
  ["{0:%Y-%m-%d}", "{0.year}年{0.month}月{0.day}", "{0:%d.%m.%Y}", "{0:%m/%d/%Y}", "{0.day}.{0.month}.{0.year}",
   "{0.month}/{0.day}/{0.year}", "{0.day} {0:%B %Y}", "{0.day} {0:%b %Y}", "{0:%B} {0.day}, {0.year}",
   "{0:%b} {0.day}, {0.year}", "{0.day}. {german} {0.year}", "{0:%d %B %Y}", "{0:%d %b %Y}",
   "{0:%B %d, %Y}", "{0:%b %d, %Y}", "{nth} of {0:%B %Y}", "{nth} {0:%B %Y}", "{nth} {0:%b %Y}",
   "{0:%B} {nth}, {0.year}", "{0:%b} {nth}, {0.year}", "{0.year}/{0.month}/{0.day}"]
day_forms:  # without the year
  ["{0:%B} {0.day}", "{0:%b} {0.day}", "{0:%B %d}", "{0.day} {0:%B}", "{0.day} {0:%b}", "{nth} of {0:%B}",
   "{nth} {0:%B}", "{0:%B} {nth}", "{0.day}. {german}", "{0.month}月{0.day}"]
months: Januar Februar März April Mai Juni Juli August September Oktober November Dezember

# Ordinary words that the Chinese dictionary tags as names.
mistagged: >
  安保 安静 安康 安然 安抚 安危 白白 白领 白银 白云 白雪 查明 陈旧 陈列 陈述 杜绝 范畴 方正 封锁 封信 富豪 高昂 高超
  高潮 高峰 高阶 高明 高清 高三 高薪 高雅 公正 古董 古老 顾客 顾问 关怀 和睦 何谓 胡椒 胡说 胡同 胡子 华丽 华为 吉祥
  解密 金刚 金黄 晋级 晋升 康复 蓝光 蓝天 蓝图 雷达 雷同 黎明 李子 楼宇 陆军 马达 毛巾 毛利 梅花 米粉 明白 明朗 明文
  明星 明智 宁静 宁可 牛仔 齐全 钱财 权衡 权威 荣获 荣幸 荣耀 荣誉 容纳 沙发 沙拉 沙龙 沙滩 师范 师傅 师生 时髦 史诗
  孙女 孙子 索引 陶醉 田野 田园 王朝 王子 卫星 温泉 温馨 文明 武侠 向东 向阳 谢谢 辛勤 熊猫 修正 许可 许诺 宣言 阳光
  叶子 玉米 原谅 张大 张开 张贴 张扬 智慧 周密 周转 诸如 祝福 祝贺 卓越
