# `make chart` writes this file from the functions' declarations.
forms:
  bake: {description: 'a duration such as 90s, 1h30m or 30d', pattern: '^\s*(0|([0-9]+ *[dDhHmsS] *)+)?\s*$', refused: '',
    check: duration}
  bundle-namespaces: {description: 'none or a list of namespaces such as `*, !kube-*`', pattern: '^\s*([,\s]*(!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?([,\s]+!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?)*)[,\s]*|([nN][oO][nN][eE]))?\s*$',
    refused: '^[,\s]*(![^,\s]*([,\s]+![^,\s]*)*)[,\s]*$', check: ''}
  compat: {description: 'all, none, or some of reloader, wave, reflector', pattern: '^\s*([,\s]*(([rR][eE][lL][oO][aA][dD][eE][rR]|[wW][aA][vV][eE]|[rR][eE][fF][lL][eE][cC][tT][oO][rR])([,\s]+([rR][eE][lL][oO][aA][dD][eE][rR]|[wW][aA][vV][eE]|[rR][eE][fF][lL][eE][cC][tT][oO][rR]))*)?[,\s]*|[,\s]*(([aA][lL][lL])([,\s]+([aA][lL][lL]))*)[,\s]*|[,\s]*(([nN][oO][nN][eE])([,\s]+([nN][oO][nN][eE]))*)[,\s]*)?\s*$',
    refused: '', check: ''}
  functions: {description: 'all, none, or some of trust, proxy, kubeconfig, mirror, derivation, hosted-trust, rollout', pattern: '^\s*([,\s]*(([tT][rR][uU][sS][tT]|[pP][rR][oO][xX][yY]|[kK][uU][bB][eE][cC][oO][nN][fF][iI][gG]|[mM][iI][rR][rR][oO][rR]|[dD][eE][rR][iI][vV][aA][tT][iI][oO][nN]|[hH][oO][sS][tT][eE][dD]-[tT][rR][uU][sS][tT]|[rR][oO][lL][lL][oO][uU][tT])([,\s]+([tT][rR][uU][sS][tT]|[pP][rR][oO][xX][yY]|[kK][uU][bB][eE][cC][oO][nN][fF][iI][gG]|[mM][iI][rR][rR][oO][rR]|[dD][eE][rR][iI][vV][aA][tT][iI][oO][nN]|[hH][oO][sS][tT][eE][dD]-[tT][rR][uU][sS][tT]|[rR][oO][lL][lL][oO][uU][tT]))*)?[,\s]*|[,\s]*(([aA][lL][lL])([,\s]+([aA][lL][lL]))*)[,\s]*|[,\s]*(([nN][oO][nN][eE])([,\s]+([nN][oO][nN][eE]))*)[,\s]*)?\s*$',
    refused: '', check: ''}
  input-kinds: {description: a list of kinds such as services or kafkas.kafka.strimzi.io, pattern: '^\s*([,\s]*((([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*/)+[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?|[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*)([,\s]+(([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*/)+[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?|[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*))*)?[,\s]*)?\s*$',
    refused: '(^|[,\s])([aA][lL][lL])($|[,\s.])|/([aA][lL][lL])($|[,\s=])', check: ''}
  loop-limit: {description: a whole number from 1 to 1000 or none, pattern: '^\s*(0*([0-9]{1,3}|[0-0][0-9]{3}|1000)|([nN][oO][nN][eE]))?\s*$',
    refused: '^\s*0*[0-0]\s*$', check: ''}
  max-rollouts: {description: a whole number from 1 to 1000, pattern: '^\s*(0*([0-9]{1,3}|[0-0][0-9]{3}|1000))?\s*$', refused: '^\s*0*[0-0]\s*$',
    check: ''}
  mirror-namespaces: {description: 'none or a list of namespaces such as `*, !kube-*`', pattern: '^\s*([,\s]*(!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?([,\s]+!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?)*)[,\s]*|([nN][oO][nN][eE]))?\s*$',
    refused: '^[,\s]*(![^,\s]*([,\s]+![^,\s]*)*)[,\s]*$', check: ''}
  mode: {description: audit or enforce, pattern: '^\s*(([aA][uU][dD][iI][tT]|[eE][nN][fF][oO][rR][cC][eE]))?\s*$', refused: '',
    check: ''}
  only-namespaces: {description: 'everywhere or a list of namespaces such as `*, !kube-*`', pattern: '^\s*([,\s]*(!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?([,\s]+!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?)*)[,\s]*|([eE][vV][eE][rR][yY][wW][hH][eE][rR][eE]))?\s*$',
    refused: '^[,\s]*(![^,\s]*([,\s]+![^,\s]*)*)[,\s]*$', check: ''}
  proxy-from: {description: status or spec, pattern: '^\s*(([sS][tT][aA][tT][uU][sS]|[sS][pP][eE][cC]))?\s*$', refused: '',
    check: ''}
  rollout-namespaces: {description: 'none or a list of namespaces such as `*, !kube-*`', pattern: '^\s*([,\s]*(!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?([,\s]+!?[a-z0-9*?]([-a-z0-9*?]{0,61}[a-z0-9*?])?)*)[,\s]*|([nN][oO][nN][eE]))?\s*$',
    refused: '^[,\s]*(![^,\s]*([,\s]+![^,\s]*)*)[,\s]*$', check: ''}
  settle: {description: 'a duration such as 90s, 1h30m or 30d', pattern: '^\s*(0|([0-9]+ *[dDhHmsS] *)+)?\s*$', refused: '',
    check: duration}
  window: {description: 'windows such as Mon-Fri 02:00-04:00 Europe/Berlin, each with a time zone', pattern: "^\\s*([;\\s]*[\
      \ \\t]*([, \t]*(([mM][oO][nN][dD][aA][yY]|[tT][uU][eE][sS][dD][aA][yY]|[wW][eE][dD][nN][eE][sS][dD][aA][yY]|[tT][hH][uU][rR][sS][dD][aA][yY]|[fF][rR][iI][dD][aA][yY]|[sS][aA][tT][uU][rR][dD][aA][yY]|[sS][uU][nN][dD][aA][yY]|[mM][oO][nN]|[tT][uU][eE]|[wW][eE][dD]|[tT][hH][uU]|[fF][rR][iI]|[sS][aA][tT]|[sS][uU][nN])([\
      \ \t]*[-\u2013][ \t]*([mM][oO][nN][dD][aA][yY]|[tT][uU][eE][sS][dD][aA][yY]|[wW][eE][dD][nN][eE][sS][dD][aA][yY]|[tT][hH][uU][rR][sS][dD][aA][yY]|[fF][rR][iI][dD][aA][yY]|[sS][aA][tT][uU][rR][dD][aA][yY]|[sS][uU][nN][dD][aA][yY]|[mM][oO][nN]|[tT][uU][eE]|[wW][eE][dD]|[tT][hH][uU]|[fF][rR][iI]|[sS][aA][tT]|[sS][uU][nN]))?[,\
      \ \t]+)+)?([01]?[0-9]|2[0-3]):[0-5][0-9][ \t]*[-\u2013][ \t]*(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)[ \\t]+[^;\\s]+[\
      \ \\t]*([;\\r\\n][;\\s]*[ \\t]*([, \t]*(([mM][oO][nN][dD][aA][yY]|[tT][uU][eE][sS][dD][aA][yY]|[wW][eE][dD][nN][eE][sS][dD][aA][yY]|[tT][hH][uU][rR][sS][dD][aA][yY]|[fF][rR][iI][dD][aA][yY]|[sS][aA][tT][uU][rR][dD][aA][yY]|[sS][uU][nN][dD][aA][yY]|[mM][oO][nN]|[tT][uU][eE]|[wW][eE][dD]|[tT][hH][uU]|[fF][rR][iI]|[sS][aA][tT]|[sS][uU][nN])([\
      \ \t]*[-\u2013][ \t]*([mM][oO][nN][dD][aA][yY]|[tT][uU][eE][sS][dD][aA][yY]|[wW][eE][dD][nN][eE][sS][dD][aA][yY]|[tT][hH][uU][rR][sS][dD][aA][yY]|[fF][rR][iI][dD][aA][yY]|[sS][aA][tT][uU][rR][dD][aA][yY]|[sS][uU][nN][dD][aA][yY]|[mM][oO][nN]|[tT][uU][eE]|[wW][eE][dD]|[tT][hH][uU]|[fF][rR][iI]|[sS][aA][tT]|[sS][uU][nN]))?[,\
      \ \t]+)+)?([01]?[0-9]|2[0-3]):[0-5][0-9][ \t]*[-\u2013][ \t]*(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)[ \\t]+[^;\\s]+[\
      \ \\t]*)*[;\\s]*)?\\s*$", refused: '', check: window}
  workload-kinds: {description: 'a list of custom resources, each as KIND.GROUP or KIND.GROUP=PATH', pattern: '^\s*([,\s]*(([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*/([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?/)?[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?|[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*)(\s*=\s*\.?(metadata\.annotations|spec(\.[A-Za-z][A-Za-z0-9]*)+))?([,\s]+([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*/([a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?/)?[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?|[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?(\.[a-zA-Z0-9]([-a-zA-Z0-9]*[a-zA-Z0-9])?)*)(\s*=\s*\.?(metadata\.annotations|spec(\.[A-Za-z][A-Za-z0-9]*)+))?)*)?[,\s]*|([nN][oO][nN][eE]))?\s*$',
    refused: '(^|[,\s])([aA][lL][lL])($|[,\s.])|/([aA][lL][lL])($|[,\s=])', check: ''}
longestSeconds: 315360000
timeZones: africa/abidjan africa/accra africa/addis_ababa africa/algiers africa/asmara africa/asmera africa/bamako africa/bangui
  africa/banjul africa/bissau africa/blantyre africa/brazzaville africa/bujumbura africa/cairo africa/casablanca africa/ceuta
  africa/conakry africa/dakar africa/dar_es_salaam africa/djibouti africa/douala africa/el_aaiun africa/freetown africa/gaborone
  africa/harare africa/johannesburg africa/juba africa/kampala africa/khartoum africa/kigali africa/kinshasa africa/lagos
  africa/libreville africa/lome africa/luanda africa/lubumbashi africa/lusaka africa/malabo africa/maputo africa/maseru africa/mbabane
  africa/mogadishu africa/monrovia africa/nairobi africa/ndjamena africa/niamey africa/nouakchott africa/ouagadougou africa/porto-novo
  africa/sao_tome africa/timbuktu africa/tripoli africa/tunis africa/windhoek america/adak america/anchorage america/anguilla
  america/antigua america/araguaina america/argentina/buenos_aires america/argentina/catamarca america/argentina/comodrivadavia
  america/argentina/cordoba america/argentina/jujuy america/argentina/la_rioja america/argentina/mendoza america/argentina/rio_gallegos
  america/argentina/salta america/argentina/san_juan america/argentina/san_luis america/argentina/tucuman america/argentina/ushuaia
  america/aruba america/asuncion america/atikokan america/atka america/bahia america/bahia_banderas america/barbados america/belem
  america/belize america/blanc-sablon america/boa_vista america/bogota america/boise america/buenos_aires america/cambridge_bay
  america/campo_grande america/cancun america/caracas america/catamarca america/cayenne america/cayman america/chicago america/chihuahua
  america/ciudad_juarez america/coral_harbour america/cordoba america/costa_rica america/coyhaique america/creston america/cuiaba
  america/curacao america/danmarkshavn america/dawson america/dawson_creek america/denver america/detroit america/dominica
  america/edmonton america/eirunepe america/el_salvador america/ensenada america/fort_nelson america/fort_wayne america/fortaleza
  america/glace_bay america/godthab america/goose_bay america/grand_turk america/grenada america/guadeloupe america/guatemala
  america/guayaquil america/guyana america/halifax america/havana america/hermosillo america/indiana/indianapolis america/indiana/knox
  america/indiana/marengo america/indiana/petersburg america/indiana/tell_city america/indiana/vevay america/indiana/vincennes
  america/indiana/winamac america/indianapolis america/inuvik america/iqaluit america/jamaica america/jujuy america/juneau
  america/kentucky/louisville america/kentucky/monticello america/knox_in america/kralendijk america/la_paz america/lima america/los_angeles
  america/louisville america/lower_princes america/maceio america/managua america/manaus america/marigot america/martinique
  america/matamoros america/mazatlan america/mendoza america/menominee america/merida america/metlakatla america/mexico_city
  america/miquelon america/moncton america/monterrey america/montevideo america/montreal america/montserrat america/nassau
  america/new_york america/nipigon america/nome america/noronha america/north_dakota/beulah america/north_dakota/center america/north_dakota/new_salem
  america/nuuk america/ojinaga america/panama america/pangnirtung america/paramaribo america/phoenix america/port-au-prince
  america/port_of_spain america/porto_acre america/porto_velho america/puerto_rico america/punta_arenas america/rainy_river
  america/rankin_inlet america/recife america/regina america/resolute america/rio_branco america/rosario america/santa_isabel
  america/santarem america/santiago america/santo_domingo america/sao_paulo america/scoresbysund america/shiprock america/sitka
  america/st_barthelemy america/st_johns america/st_kitts america/st_lucia america/st_thomas america/st_vincent america/swift_current
  america/tegucigalpa america/thule america/thunder_bay america/tijuana america/toronto america/tortola america/vancouver
  america/virgin america/whitehorse america/winnipeg america/yakutat america/yellowknife antarctica/casey antarctica/davis
  antarctica/dumontdurville antarctica/macquarie antarctica/mawson antarctica/mcmurdo antarctica/palmer antarctica/rothera
  antarctica/south_pole antarctica/syowa antarctica/troll antarctica/vostok arctic/longyearbyen asia/aden asia/almaty asia/amman
  asia/anadyr asia/aqtau asia/aqtobe asia/ashgabat asia/ashkhabad asia/atyrau asia/baghdad asia/bahrain asia/baku asia/bangkok
  asia/barnaul asia/beirut asia/bishkek asia/brunei asia/calcutta asia/chita asia/choibalsan asia/chongqing asia/chungking
  asia/colombo asia/dacca asia/damascus asia/dhaka asia/dili asia/dubai asia/dushanbe asia/famagusta asia/gaza asia/harbin
  asia/hebron asia/ho_chi_minh asia/hong_kong asia/hovd asia/irkutsk asia/istanbul asia/jakarta asia/jayapura asia/jerusalem
  asia/kabul asia/kamchatka asia/karachi asia/kashgar asia/kathmandu asia/katmandu asia/khandyga asia/kolkata asia/krasnoyarsk
  asia/kuala_lumpur asia/kuching asia/kuwait asia/macao asia/macau asia/magadan asia/makassar asia/manila asia/muscat asia/nicosia
  asia/novokuznetsk asia/novosibirsk asia/omsk asia/oral asia/phnom_penh asia/pontianak asia/pyongyang asia/qatar asia/qostanay
  asia/qyzylorda asia/rangoon asia/riyadh asia/saigon asia/sakhalin asia/samarkand asia/seoul asia/shanghai asia/singapore
  asia/srednekolymsk asia/taipei asia/tashkent asia/tbilisi asia/tehran asia/tel_aviv asia/thimbu asia/thimphu asia/tokyo
  asia/tomsk asia/ujung_pandang asia/ulaanbaatar asia/ulan_bator asia/urumqi asia/ust-nera asia/vientiane asia/vladivostok
  asia/yakutsk asia/yangon asia/yekaterinburg asia/yerevan atlantic/azores atlantic/bermuda atlantic/canary atlantic/cape_verde
  atlantic/faeroe atlantic/faroe atlantic/jan_mayen atlantic/madeira atlantic/reykjavik atlantic/south_georgia atlantic/st_helena
  atlantic/stanley australia/act australia/adelaide australia/brisbane australia/broken_hill australia/canberra australia/currie
  australia/darwin australia/eucla australia/hobart australia/lhi australia/lindeman australia/lord_howe australia/melbourne
  australia/north australia/nsw australia/perth australia/queensland australia/south australia/sydney australia/tasmania australia/victoria
  australia/west australia/yancowinna brazil/acre brazil/denoronha brazil/east brazil/west canada/atlantic canada/central
  canada/eastern canada/mountain canada/newfoundland canada/pacific canada/saskatchewan canada/yukon cet chile/continental
  chile/easterisland cst6cdt cuba eet egypt eire est est5edt etc/gmt etc/gmt+0 etc/gmt+1 etc/gmt+10 etc/gmt+11 etc/gmt+12
  etc/gmt+2 etc/gmt+3 etc/gmt+4 etc/gmt+5 etc/gmt+6 etc/gmt+7 etc/gmt+8 etc/gmt+9 etc/gmt-0 etc/gmt-1 etc/gmt-10 etc/gmt-11
  etc/gmt-12 etc/gmt-13 etc/gmt-14 etc/gmt-2 etc/gmt-3 etc/gmt-4 etc/gmt-5 etc/gmt-6 etc/gmt-7 etc/gmt-8 etc/gmt-9 etc/gmt0
  etc/greenwich etc/uct etc/universal etc/utc etc/zulu europe/amsterdam europe/andorra europe/astrakhan europe/athens europe/belfast
  europe/belgrade europe/berlin europe/bratislava europe/brussels europe/bucharest europe/budapest europe/busingen europe/chisinau
  europe/copenhagen europe/dublin europe/gibraltar europe/guernsey europe/helsinki europe/isle_of_man europe/istanbul europe/jersey
  europe/kaliningrad europe/kiev europe/kirov europe/kyiv europe/lisbon europe/ljubljana europe/london europe/luxembourg europe/madrid
  europe/malta europe/mariehamn europe/minsk europe/monaco europe/moscow europe/nicosia europe/oslo europe/paris europe/podgorica
  europe/prague europe/riga europe/rome europe/samara europe/san_marino europe/sarajevo europe/saratov europe/simferopol europe/skopje
  europe/sofia europe/stockholm europe/tallinn europe/tirane europe/tiraspol europe/ulyanovsk europe/uzhgorod europe/vaduz
  europe/vatican europe/vienna europe/vilnius europe/volgograd europe/warsaw europe/zagreb europe/zaporozhye europe/zurich
  factory gb gb-eire gmt gmt+0 gmt-0 gmt0 greenwich hongkong hst iceland indian/antananarivo indian/chagos indian/christmas
  indian/cocos indian/comoro indian/kerguelen indian/mahe indian/maldives indian/mauritius indian/mayotte indian/reunion iran
  israel jamaica japan kwajalein libya met mexico/bajanorte mexico/bajasur mexico/general mst mst7mdt navajo nz nz-chat pacific/apia
  pacific/auckland pacific/bougainville pacific/chatham pacific/chuuk pacific/easter pacific/efate pacific/enderbury pacific/fakaofo
  pacific/fiji pacific/funafuti pacific/galapagos pacific/gambier pacific/guadalcanal pacific/guam pacific/honolulu pacific/johnston
  pacific/kanton pacific/kiritimati pacific/kosrae pacific/kwajalein pacific/majuro pacific/marquesas pacific/midway pacific/nauru
  pacific/niue pacific/norfolk pacific/noumea pacific/pago_pago pacific/palau pacific/pitcairn pacific/pohnpei pacific/ponape
  pacific/port_moresby pacific/rarotonga pacific/saipan pacific/samoa pacific/tahiti pacific/tarawa pacific/tongatapu pacific/truk
  pacific/wake pacific/wallis pacific/yap poland portugal prc pst8pdt roc rok singapore turkey uct universal us/alaska us/aleutian
  us/arizona us/central us/east-indiana us/eastern us/hawaii us/indiana-starke us/michigan us/mountain us/pacific us/samoa
  utc w-su wet zulu
