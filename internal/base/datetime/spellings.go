package datetime

// spellings are the names of each language: those of the Unicode CLDR, and
// other common abbreviations. Commas separate months from January, weekdays
// from Monday, AM from PM and BC from AD; slashes separate ways to write one.
var spellings = [...]struct{ code, months, weekdays, halfDays, eras string }{
	{
		code:     "cs",
		months:   "ledna/leden/led,února/únor/úno,března/březen/bře,dubna/duben/dub,května/květen/kvě,června/červen/čvn,července/červenec/čvc,srpna/srpen/srp,září/zář,října/říjen/říj,listopadu/listopad/lis,prosince/prosinec/pro",
		weekdays: "pondělí/po,úterý/út,středa/st,čtvrtek/čt,pátek/pá,sobota/so,neděle/ne",
		halfDays: "dop.,odp.",
	},
	{
		code:     "da",
		months:   "januar/jan.,februar/feb.,marts/mar.,april/apr.,maj,juni/jun.,juli/jul.,august/aug.,september/sep.,oktober/okt.,november/nov.,december/dec.",
		weekdays: "mandag/man./ma,tirsdag/tirs./tir./ti,onsdag/ons./on,torsdag/tors./tor./to,fredag/fre./fr,lørdag/lør./lø,søndag/søn./sø",
	},
	{
		code:     "de",
		months:   "Januar/Jan./Jänner/Jän.,Februar/Feb.,März/Mär./Mrz.,April/Apr.,Mai,Juni/Jun.,Juli/Jul.,August/Aug.,September/Sept./Sep.,Oktober/Okt.,November/Nov.,Dezember/Dez.",
		weekdays: "Montag/Mo.,Dienstag/Di.,Mittwoch/Mi.,Donnerstag/Do.,Freitag/Fr.,Samstag/Sa.,Sonntag/So.",
		halfDays: "vorm.,nachm.",
	},
	{
		code:     "el",
		months:   "Ιανουαρίου/Ιανουάριος/Ιαν,Φεβρουαρίου/Φεβρουάριος/Φεβ,Μαρτίου/Μάρτιος/Μαρ,Απριλίου/Απρίλιος/Απρ,Μαΐου/Μάιος/Μαΐ,Ιουνίου/Ιούνιος/Ιουν,Ιουλίου/Ιούλιος/Ιουλ,Αυγούστου/Αύγουστος/Αυγ,Σεπτεμβρίου/Σεπτέμβριος/Σεπ,Οκτωβρίου/Οκτώβριος/Οκτ,Νοεμβρίου/Νοέμβριος/Νοε,Δεκεμβρίου/Δεκέμβριος/Δεκ",
		weekdays: "Δευτέρα/Δευ,Τρίτη/Τρί,Τετάρτη/Τετ,Πέμπτη/Πέμ,Παρασκευή/Παρ,Σάββατο/Σάβ,Κυριακή/Κυρ",
		halfDays: "π.μ.,μ.μ.",
	},
	{
		code:     "en",
		months:   "January/Jan,February/Feb,March/Mar,April/Apr,May,June/Jun,July/Jul,August/Aug,September/Sep,October/Oct,November/Nov,December/Dec",
		weekdays: "Monday/Mon,Tuesday/Tue,Wednesday/Wed,Thursday/Thu,Friday/Fri,Saturday/Sat,Sunday/Sun",
		eras:     "BCE,CE",
	},
	{
		code:     "es",
		months:   "enero/ene.,febrero/feb.,marzo/mar.,abril/abr.,mayo/may.,junio/jun.,julio/jul.,agosto/ago.,septiembre/setiembre/sept./sep./set.,octubre/oct.,noviembre/nov.,diciembre/dic.",
		weekdays: "lunes/lun.,martes/mar.,miércoles/mié.,jueves/jue.,viernes/vie.,sábado/sáb.,domingo/dom.",
		halfDays: "a. m./a.\u00a0m./a.m.,p. m./p.\u00a0m./p.m.",
	},
	{
		code:     "fi",
		months:   "tammikuuta/tammikuu/tammik./tammi,helmikuuta/helmikuu/helmik./helmi,maaliskuuta/maaliskuu/maalisk./maalis,huhtikuuta/huhtikuu/huhtik./huhti,toukokuuta/toukokuu/toukok./touko,kesäkuuta/kesäkuu/kesäk./kesä,heinäkuuta/heinäkuu/heinäk./heinä,elokuuta/elokuu/elok./elo,syyskuuta/syyskuu/syysk./syys,lokakuuta/lokakuu/lokak./loka,marraskuuta/marraskuu/marrask./marras,joulukuuta/joulukuu/jouluk./joulu",
		weekdays: "maanantaina/maanantai/ma,tiistaina/tiistai/ti,keskiviikkona/keskiviikko/ke,torstaina/torstai/to,perjantaina/perjantai/pe,lauantaina/lauantai/la,sunnuntaina/sunnuntai/su",
		halfDays: "ap.,ip.",
	},
	{
		code:     "fr",
		months:   "janvier/janv.,février/févr.,mars,avril/avr.,mai,juin,juillet/juil./juill.,août,septembre/sept.,octobre/oct.,novembre/nov.,décembre/déc.",
		weekdays: "lundi/lun.,mardi/mar.,mercredi/mer.,jeudi/jeu.,vendredi/ven.,samedi/sam.,dimanche/dim.",
	},
	{
		code:     "hu",
		months:   "január/jan.,február/febr.,március/márc.,április/ápr.,május/máj.,június/jún.,július/júl.,augusztus/aug.,szeptember/szept.,október/okt.,november/nov.,december/dec.",
		weekdays: "hétfő/H,kedd/K,szerda/Sze,csütörtök/Cs,péntek/P,szombat/Szo,vasárnap/V",
		halfDays: "de.,du.",
	},
	{
		code:     "id",
		months:   "Januari/Jan,Februari/Feb,Maret/Mar,April/Apr,Mei,Juni/Jun,Juli/Jul,Agustus/Agu/Agt,September/Sep,Oktober/Okt,November/Nov,Desember/Des",
		weekdays: "Senin/Sen,Selasa/Sel,Rabu/Rab,Kamis/Kam,Jumat/Jum,Sabtu/Sab,Minggu/Min",
	},
	{
		code:     "it",
		months:   "gennaio/gen,febbraio/feb,marzo/mar,aprile/apr,maggio/mag,giugno/giu,luglio/lug,agosto/ago,settembre/set,ottobre/ott,novembre/nov,dicembre/dic",
		weekdays: "lunedì/lun,martedì/mar,mercoledì/mer,giovedì/gio,venerdì/ven,sabato/sab,domenica/dom",
	},
	{
		code:     "ja",
		months:   "1月,2月,3月,4月,5月,6月,7月,8月,9月,10月,11月,12月",
		weekdays: "月曜日/月,火曜日/火,水曜日/水,木曜日/木,金曜日/金,土曜日/土,日曜日/日",
		halfDays: "午前,午後",
	},
	{
		code:     "ko",
		months:   "1월,2월,3월,4월,5월,6월,7월,8월,9월,10월,11월,12월",
		weekdays: "월요일/월,화요일/화,수요일/수,목요일/목,금요일/금,토요일/토,일요일/일",
		halfDays: "오전,오후",
	},
	{
		code:     "nl",
		months:   "januari/jan.,februari/feb.,maart/mrt.,april/apr.,mei,juni/jun.,juli/jul.,augustus/aug.,september/sep.,oktober/okt.,november/nov.,december/dec.",
		weekdays: "maandag/ma,dinsdag/di,woensdag/wo,donderdag/do,vrijdag/vr,zaterdag/za,zondag/zo",
		halfDays: "a.m.,p.m.",
	},
	{
		code:     "no",
		months:   "januar/jan.,februar/feb.,mars/mar.,april/apr.,mai,juni/jun.,juli/jul.,august/aug.,september/sep.,oktober/okt.,november/nov.,desember/des.",
		weekdays: "mandag/måndag/man./mån./ma./må.,tirsdag/tysdag/tir./tys./ti./ty.,onsdag/ons./on.,torsdag/tor./to.,fredag/fre./fr.,lørdag/laurdag/lør./lau./lø./la.,søndag/søn./sø.",
		halfDays: "a.m./f.m.,p.m./e.m.",
	},
	{
		code:     "pl",
		months:   "stycznia/styczeń/sty,lutego/luty/lut,marca/marzec/mar,kwietnia/kwiecień/kwi,maja/maj,czerwca/czerwiec/cze,lipca/lipiec/lip,sierpnia/sierpień/sie,września/wrzesień/wrz,października/październik/paź,listopada/listopad/lis,grudnia/grudzień/gru",
		weekdays: "poniedziałek/pon./pn,wtorek/wt.,środa/śr.,czwartek/czw./cz,piątek/pt.,sobota/sob./so,niedziela/niedz./n",
	},
	{
		code:     "pt",
		months:   "janeiro/jan.,fevereiro/fev.,março/mar.,abril/abr.,maio/mai.,junho/jun.,julho/jul.,agosto/ago.,setembro/set.,outubro/out.,novembro/nov.,dezembro/dez.",
		weekdays: "segunda-feira/segunda/seg.,terça-feira/terça/ter.,quarta-feira/quarta/qua.,quinta-feira/quinta/qui.,sexta-feira/sexta/sex.,sábado/sáb.,domingo/dom.",
	},
	{
		code:     "ro",
		months:   "ianuarie/ian.,februarie/feb.,martie/mar.,aprilie/apr.,mai,iunie/iun.,iulie/iul.,august/aug.,septembrie/sept./sep.,octombrie/oct.,noiembrie/nov.,decembrie/dec.",
		weekdays: "luni/lun.,marți/marţi/mar.,miercuri/mie.,joi,vineri/vin.,sâmbătă/sâm.,duminică/dum.",
		halfDays: "a.m.,p.m.",
	},
	{
		code:     "ru",
		months:   "января/январь/янв.,февраля/февраль/февр./фев.,марта/март/мар.,апреля/апрель/апр.,мая/май,июня/июнь/июн.,июля/июль/июл.,августа/август/авг.,сентября/сентябрь/сент./сен.,октября/октябрь/окт.,ноября/ноябрь/нояб./ноя.,декабря/декабрь/дек.",
		weekdays: "понедельник/пн,вторник/вт,среда/ср,четверг/чт,пятница/пт,суббота/сб,воскресенье/вс",
		halfDays: "ДП,ПП",
	},
	{
		code:     "sk",
		months:   "januára/január/jan,februára/február/feb,marca/marec/mar,apríla/apríl/apr,mája/máj,júna/jún,júla/júl,augusta/august/aug,septembra/september/sep,októbra/október/okt,novembra/november/nov,decembra/december/dec",
		weekdays: "pondelok/po,utorok/ut,streda/st,štvrtok/št,piatok/pi,sobota/so,nedeľa/ne",
	},
	{
		code:     "sv",
		months:   "januari/jan.,februari/feb.,mars/mar,april/apr.,maj,juni/jun,juli/jul,augusti/aug.,september/sep.,oktober/okt.,november/nov.,december/dec.",
		weekdays: "måndag/mån/må,tisdag/tis/ti,onsdag/ons/on,torsdag/tors/tor/to,fredag/fre/fr,lördag/lör/lö,söndag/sön/sö",
		halfDays: "fm,em",
	},
	{
		code:     "tr",
		months:   "Ocak/Oca,Şubat/Şub,Mart/Mar,Nisan/Nis,Mayıs/May,Haziran/Haz,Temmuz/Tem,Ağustos/Ağu,Eylül/Eyl,Ekim/Eki,Kasım/Kas,Aralık/Ara",
		weekdays: "Pazartesi/Pzt,Salı/Sal,Çarşamba/Çar,Perşembe/Per,Cuma/Cum,Cumartesi/Cmt,Pazar/Paz",
		halfDays: "ÖÖ,ÖS",
	},
	{
		code:     "uk",
		months:   "січня/січень/січ.,лютого/лютий/лют.,березня/березень/бер.,квітня/квітень/квіт.,травня/травень/трав.,червня/червень/черв.,липня/липень/лип.,серпня/серпень/серп.,вересня/вересень/вер.,жовтня/жовтень/жовт.,листопада/листопад/лист.,грудня/грудень/груд.",
		weekdays: "понеділок/пн,вівторок/вт,середа/ср,четвер/чт,пʼятниця/п'ятниця/пт,субота/сб,неділя/нд",
		halfDays: "дп,пп",
	},
	{
		code:     "zh",
		months:   "一月/1月,二月/2月,三月/3月,四月/4月,五月/5月,六月/6月,七月/7月,八月/8月,九月/9月,十月/10月,十一月/11月,十二月/12月",
		weekdays: "星期一/周一/週一,星期二/周二/週二,星期三/周三/週三,星期四/周四/週四,星期五/周五/週五,星期六/周六/週六,星期日/周日/週日",
		halfDays: "上午,下午",
	},
}
